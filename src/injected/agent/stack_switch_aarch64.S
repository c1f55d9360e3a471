#include "injected/agent/stack_tags.h"
#include "injected/shared/assembly_aarch64.h"

/* void system_call_on_stack(void *argument, void (*function)(void *), void *top) */
	.text
function system_call_on_stack
	open_frame
	sub x2, x2, #16
	movz x3, #(STACK_TAG_SWITCH >> 48), lsl #48
	movk x3, #(STACK_TAG_SWITCH >> 32 & 0xffff), lsl #32
	eor x3, x3, x2
	stp x3, x29, [x2]
	mov sp, x2
	blr x1
	str xzr, [sp]
	close_frame
end_function system_call_on_stack
