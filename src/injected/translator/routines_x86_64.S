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

/* Moves from the frame at %rdx to the next, which is to return with it. Uses %rax. */
.macro share_return
	.irp field, FRAME_SP, FRAME_RETURN, FRAME_HOST
	mov \field(%rdx), %rax
	mov %rax, FRAME_SIZE + \field(%rdx)
	.endr
	add $FRAME_SIZE, %rdx
.endm

/* The context that the site in %eax leads to from the current one, into %eax. Uses %rcx and %rdx. */
.macro find_context if_missing
	mov %gs:AREA_CONTEXT, %edx
	add %edx, %edx
	add %gs:AREA_CONTEXT_TREE, %rdx
	mov %eax, %ecx
7:	and NODE_MASK(%rdx), %ecx
	add NODE_TABLE(%rdx), %ecx
	cmp (%rdx, %rcx), %eax
	jne \if_missing
	mov SLOT_CONTEXT(%rdx, %rcx), %eax
9:
.endm

/* Comes after that, where nothing falls into it, and goes back. */
.macro search_further if_new
	cmpl $0, (%rdx, %rcx)
	je 8f
	sub NODE_TABLE(%rdx), %ecx
	add $SLOT_SIZE, %ecx
	jmp 7b
8:	shr $1, %eax
	add %gs:AREA_CONTEXT_TREE, %rax
	mov TREE_FALLBACKS(%rax), %eax
	test %eax, %eax
	jnz 9b
	jmp \if_new
.endm

.macro charge_context now, since, counter
	mov %gs:\now, %rcx
	sub %gs:\since, %rcx
	add %rcx, %gs:\since
	add %rcx, %gs:\counter(%rax)
.endm

/* Charges the current context, and goes over to that of the frame at %rdx. Uses %rax and %rcx. */
.macro switch_context
	.if contexts
	mov %gs:AREA_CONTEXT, %eax
	charge_context AREA_TOTAL, AREA_CONTEXT_SINCE, 0
	slot = 0
	.rept slots
	/* Slots 4 to 7 and 12 to 15 have only events that their context gets as they come. */
	.if slot % 8 < 4
	charge_context (AREA_EVENTS+8*slot), (AREA_CONTEXT_EVENTS+8*slot), (8+8*slot)
	.endif
	slot = slot + 1
	.endr
	mov FRAME_CONTEXT(%rdx), %eax
	mov %eax, %gs:AREA_CONTEXT
	.endif
.endm

/* There is a set for each number of slots of events, with and without contexts. */
.macro routine_set count, keeps_contexts, name
	slots = \count
	contexts = \keeps_contexts
	.balign 64
routines_start_\name:

leave_by_note_\name:
	mov NOTE_LINK(%rcx), %eax
	or $EXIT_IS_LINK, %eax
	mov %rax, %gs:AREA_EXIT
leave_with_rdx_saved_\name:
	mov %gs:AREA_RDX, %rdx
leave_saved_\name:
	mov %rcx, %gs:AREA_TARGET
	restore_flags
	mov %gs:AREA_RAX, %rax
	mov %gs:AREA_RCX, %rcx
leave_\name:
	jmp *%gs:AREA_LEAVE

/* %rcx is the return address. Returning to our own code keeps the processor's predictions right. */
	.balign 64
return_saved_\name:
	mov %rdx, %gs:AREA_RDX
	mov %gs:AREA_TOP, %rdx
	cmp FRAME_RETURN(%rdx), %rcx
	jne leave_with_rdx_saved_\name
	cmp FRAME_SP(%rdx), %rsp
	jne leave_with_rdx_saved_\name
	mov FRAME_HOST(%rdx), %rax
	mov %rax, (%rsp)
1:	cmpl $0, FRAME_KIND(%rdx)
	je 2f
	close_frame
	testb $FRAME_IS_TAIL, FRAME_SIZE + FRAME_KIND(%rdx)
	jnz 1b
	mov %rdx, %gs:AREA_TOP
	switch_context
	restore_flags
	restore_registers
	ret
2:	mov %rdx, %gs:AREA_TOP
	mov %rdx, %rax
	mov %gs:AREA_RDX, %rdx
	ret

/*
 * Is called with a site in %eax, and gives the frame above the top its context. It sets the zero
 * flag, and does nothing else, if that is new. Uses %rax and %rcx.
 */
	.balign 64
enter_context_\name:
	.if contexts
	mov %rdx, %gs:AREA_RDX
	find_context 2f
	mov %gs:AREA_TOP, %rdx
	add $FRAME_SIZE, %rdx
	mov %eax, FRAME_CONTEXT(%rdx)
	switch_context
	test %eax, %eax
1:	mov %gs:AREA_RDX, %rdx
	ret
2:	search_further 1b
	.endif

/* %rcx points to a note, after which the code goes on. The new frame returns with its caller's. */
	.balign 64
tail_call_\name:
	mov %rax, %gs:AREA_RAX
	save_flags
tail_call_saved_\name:
	mov %rdx, %gs:AREA_RDX
	mov %gs:AREA_TOP, %rdx
	cmpq $0, FRAME_RETURN(%rdx)
	js leave_by_note_\name
	cmp %gs:AREA_LIMIT, %rdx
	jae leave_by_note_\name
	.if contexts
	mov %rcx, %gs:AREA_TARGET
	mov NOTE_SITE(%rcx), %eax
	find_context tail_context_is_missing_\name
	mov %gs:AREA_TOP, %rdx
	mov %eax, FRAME_SIZE + FRAME_CONTEXT(%rdx)
	mov %gs:AREA_TARGET, %rcx
	.endif
	mov NOTE_LENGTH(%rcx), %eax
	add %rax, %gs:AREA_TOTAL
	lea NOTE_SIZE(%rcx), %rax
	mov %rax, %gs:AREA_TARGET
	mov NOTE_DEPTH(%rcx), %eax
	mov NOTE_ARC(%rcx), %ecx
	cmpq $0, %gs:(%rax)
	jne tail_call_is_recursive_\name
open_tail_frame_\name:
	incq %gs:(%rax)
	incq %gs:ARC_CALLS(%rcx)
	mov %eax, FRAME_SIZE + FRAME_DEPTH(%rdx)
	mov %ecx, FRAME_SIZE + FRAME_ARC(%rdx)
	share_return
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
tail_call_is_done_\name:
	mov %rdx, %gs:AREA_TOP
	switch_context
	restore_flags
	restore_registers
	jmp *%gs:AREA_TARGET

	.if contexts
tail_context_is_missing_\name:
	search_further 1f
1:	mov %gs:AREA_TARGET, %rcx
	jmp leave_by_note_\name
	.endif

/* A jump back to a function that jumped here is a loop, and must not pile up frames. */
tail_call_is_recursive_\name:
	add $ARC_EVENTS + 8 * slots, %ecx
1:	cmp FRAME_DEPTH(%rdx), %eax
	je 2f
	testb $FRAME_IS_TAIL, FRAME_KIND(%rdx)
	lea -FRAME_SIZE(%rdx), %rdx
	jnz 1b
	mov %gs:AREA_TOP, %rdx
	jmp open_tail_frame_\name
2:	incq %gs:ARC_CALLS(%rcx)
	mov %rdx, %gs:AREA_SCRATCH
	mov %gs:AREA_TOP, %rdx
3:	cmp %gs:AREA_SCRATCH, %rdx
	je tail_call_is_done_\name
	close_frame
	jmp 3b

/* All frames that bare code meets close themselves, apart from those of tail calls. */
	.balign 64
bare_return_saved_\name:
	mov %gs:AREA_TOP, %rax
	cmp FRAME_RETURN(%rax), %rcx
	jne leave_saved_\name
	cmp FRAME_SP(%rax), %rsp
	jne leave_saved_\name
	mov FRAME_HOST(%rax), %rcx
	mov %rcx, (%rsp)
	testb $FRAME_IS_TAIL, FRAME_KIND(%rax)
	jnz 1f
	ret
1:	sub $FRAME_SIZE, %rax
	testb $FRAME_IS_TAIL, FRAME_KIND(%rax)
	jnz 1b
	mov %rax, %gs:AREA_TOP
	ret

returned_\name:
	movq $EXIT_HAS_RETURNED, %gs:AREA_EXIT
	jmp leave_saved_\name

/* Bare code does not count a function's frames, so it always looks whether the jump goes back. */
	.balign 64
bare_tail_call_saved_\name:
	mov %rdx, %gs:AREA_RDX
	mov %gs:AREA_TOP, %rdx
	cmpq $0, FRAME_RETURN(%rdx)
	js leave_by_note_\name
	cmp %gs:AREA_LIMIT, %rdx
	jae leave_by_note_\name
	mov NOTE_DEPTH(%rcx), %eax
1:	cmp FRAME_DEPTH(%rdx), %eax
	je 2f
	testb $FRAME_IS_TAIL, FRAME_KIND(%rdx)
	lea -FRAME_SIZE(%rdx), %rdx
	jnz 1b
	mov %gs:AREA_TOP, %rdx
	mov %eax, FRAME_SIZE + FRAME_DEPTH(%rdx)
	movl $FRAME_IS_TAIL, FRAME_SIZE + FRAME_KIND(%rdx)
	mov NOTE_ARC(%rcx), %eax
	mov %eax, FRAME_SIZE + FRAME_ARC(%rdx)
	share_return
2:	mov %rdx, %gs:AREA_TOP
	add $NOTE_SIZE, %rcx
	mov %rcx, %gs:AREA_TARGET
	restore_flags
	restore_registers
	jmp *%gs:AREA_TARGET

	.balign 64
routines_end_\name:
.endm

.macro describe_set name
	.long routines_start_\name - routine_sets, routines_end_\name - routines_start_\name
	.long leave_\name - routines_start_\name
	.long leave_saved_\name - routines_start_\name
	.long tail_call_\name - routines_start_\name
	.long tail_call_saved_\name - routines_start_\name
	.long return_saved_\name - routines_start_\name
	.long enter_context_\name - routines_start_\name
	.long bare_tail_call_saved_\name - routines_start_\name
	.long bare_return_saved_\name - routines_start_\name
	.long returned_\name - routines_start_\name
.endm

	.section .rodata
	.irp count, 0, 4, 8, 12, 16
	routine_set \count, 0, arcs_\count
	routine_set \count, 1, contexts_\count
	.endr

/* A struct routine_set for each, with the routines in the order of enum routine. */
	.globl routine_sets
	.hidden routine_sets
routine_sets:
	.irp count, 0, 4, 8, 12, 16
	describe_set arcs_\count
	describe_set contexts_\count
	.endr

	.section .note.GNU-stack, "", @progbits
