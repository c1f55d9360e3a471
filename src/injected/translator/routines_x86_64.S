/*
 * What translated code shares. It is copied to the start of the code cache, so it refers only to
 * the thread's area. It touches the program's stack only in the slot of a return address.
 */
#include "injected/translator/offsets.h"

.macro save_flags
	lahf
	seto %al
	mov %rax, %gs:AREA_FLAGS
.endm

.macro restore_flags
	mov %gs:AREA_FLAGS, %rax
	add $127, %al
	sahf
.endm

.macro restore_registers
	mov %gs:AREA_RAX, %rax
	mov %gs:AREA_RCX, %rcx
	mov %gs:AREA_RDX, %rdx
.endm

/* Those of the frame at %rdx, into %r10, which is ours if there are any. */
.macro find_frame_events
	.if slots
	lea (%rdx, %rdx, 2), %r10
	add %gs:AREA_FRAME_EVENTS_BIAS, %r10
	.endif
.endm

/* Charges the frame at %rdx, and moves to its caller's. */
.macro close_frame
	mov FRAME_DEPTH(%rdx), %eax
	decq %gs:(%rax)
	mov %gs:AREA_TOTAL, %rcx
	sub FRAME_TOTAL(%rdx), %rcx
	mov FRAME_ARC(%rdx), %eax
	add %rcx, %gs:ARC_COST(%rax)
	find_frame_events
	slot = 0
	.rept slots
	mov %gs:AREA_EVENTS + 8 * slot, %rcx
	sub 8 * slot(%r10), %rcx
	add %rcx, %gs:ARC_EVENTS + 8 * slot(%rax)
	slot = slot + 1
	.endr
	sub $FRAME_SIZE, %rdx
.endm

/* There is a set for each number of slots of events. */
.macro routine_set count
	slots = \count
	.balign 64
routines_start_\count:

leave_by_note_\count:
	mov NOTE_LINK(%rcx), %eax
	or $EXIT_IS_LINK, %eax
	mov %rax, %gs:AREA_EXIT
leave_with_rdx_saved_\count:
	mov %gs:AREA_RDX, %rdx
leave_saved_\count:
	mov %rcx, %gs:AREA_TARGET
	restore_flags
	mov %gs:AREA_RAX, %rax
	mov %gs:AREA_RCX, %rcx
leave_\count:
	jmp *%gs:AREA_LEAVE

/* %rcx is the return address. Returning to our own code keeps the processor's predictions right. */
	.balign 64
return_saved_\count:
	mov %rdx, %gs:AREA_RDX
	mov %gs:AREA_TOP, %rdx
	cmp FRAME_RETURN(%rdx), %rcx
	jne leave_with_rdx_saved_\count
	cmp FRAME_SP(%rdx), %rsp
	jne leave_with_rdx_saved_\count
	mov FRAME_HOST(%rdx), %rax
	mov %rax, (%rsp)
1:	close_frame
	testb $FRAME_IS_TAIL, FRAME_SIZE + FRAME_KIND(%rdx)
	jnz 1b
	mov %rdx, %gs:AREA_TOP
	restore_flags
	restore_registers
	ret

/* %rcx points to a note, after which the code goes on. The new frame returns with its caller's. */
	.balign 64
tail_call_\count:
	mov %rax, %gs:AREA_RAX
	save_flags
tail_call_saved_\count:
	mov %rdx, %gs:AREA_RDX
	mov %gs:AREA_TOP, %rdx
	cmpq $0, FRAME_RETURN(%rdx)
	js leave_by_note_\count
	cmp %gs:AREA_LIMIT, %rdx
	jae leave_by_note_\count
	mov NOTE_LENGTH(%rcx), %eax
	add %rax, %gs:AREA_TOTAL
	lea NOTE_SIZE(%rcx), %rax
	mov %rax, %gs:AREA_TARGET
	mov NOTE_DEPTH(%rcx), %eax
	mov NOTE_ARC(%rcx), %ecx
	cmpq $0, %gs:(%rax)
	jne tail_call_is_recursive_\count
open_tail_frame_\count:
	incq %gs:(%rax)
	incq %gs:ARC_CALLS(%rcx)
	mov %eax, FRAME_SIZE + FRAME_DEPTH(%rdx)
	mov %ecx, FRAME_SIZE + FRAME_ARC(%rdx)
	.irp field, FRAME_SP, FRAME_RETURN, FRAME_HOST
	mov \field(%rdx), %rax
	mov %rax, FRAME_SIZE + \field(%rdx)
	.endr
	add $FRAME_SIZE, %rdx
	mov %gs:AREA_TOTAL, %rax
	mov %rax, FRAME_TOTAL(%rdx)
	movl $FRAME_IS_TAIL, FRAME_KIND(%rdx)
	find_frame_events
	slot = 0
	.rept slots
	mov %gs:AREA_EVENTS + 8 * slot, %rax
	mov %rax, 8 * slot(%r10)
	slot = slot + 1
	.endr
tail_call_is_done_\count:
	mov %rdx, %gs:AREA_TOP
	restore_flags
	restore_registers
	jmp *%gs:AREA_TARGET

/* A jump back to a function that jumped here is a loop, and must not pile up frames. */
tail_call_is_recursive_\count:
	add $ARC_EVENTS + 8 * slots, %ecx
1:	cmp FRAME_DEPTH(%rdx), %eax
	je 2f
	testb $FRAME_IS_TAIL, FRAME_KIND(%rdx)
	lea -FRAME_SIZE(%rdx), %rdx
	jnz 1b
	mov %gs:AREA_TOP, %rdx
	jmp open_tail_frame_\count
2:	incq %gs:ARC_CALLS(%rcx)
	mov %rdx, %gs:AREA_SCRATCH
	mov %gs:AREA_TOP, %rdx
3:	cmp %gs:AREA_SCRATCH, %rdx
	je tail_call_is_done_\count
	close_frame
	jmp 3b

	.balign 64
routines_end_\count:
.endm

	.section .rodata
	.irp count, 0, 4, 8, 12, 16
	routine_set \count
	.endr

/* A struct routine_set for each, with the routines in the order of enum routine. */
	.globl routine_sets
	.hidden routine_sets
routine_sets:
	.irp count, 0, 4, 8, 12, 16
	.long routines_start_\count - routine_sets, routines_end_\count - routines_start_\count
	.long leave_\count - routines_start_\count
	.long leave_saved_\count - routines_start_\count
	.long tail_call_\count - routines_start_\count
	.long tail_call_saved_\count - routines_start_\count
	.long return_saved_\count - routines_start_\count
	.endr

	.section .note.GNU-stack, "", @progbits
