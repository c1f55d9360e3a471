/*
 * What translated code shares. It is copied to the start of the code cache, so it refers only to
 * the thread's area. It touches the program's stack only in the slot of a return address.
 */
#include "translator/offsets.h"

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

/* Books the frame at %rdx, and moves to its caller's. */
.macro close_frame
	mov FRAME_DEPTH(%rdx), %eax
	decq %gs:(%rax)
	mov %gs:AREA_TOTAL, %rcx
	sub FRAME_TOTAL(%rdx), %rcx
	mov FRAME_ARC(%rdx), %eax
	add %rcx, %gs:ARC_COST(%rax)
	sub $FRAME_SIZE, %rdx
.endm

	.section .rodata
	.globl routines_start, routines_end, routine_offsets
	.hidden routines_start, routines_end, routine_offsets
	.balign 64
routines_start:

leave_by_note:
	mov NOTE_LINK(%rcx), %eax
	or $EXIT_IS_LINK, %eax
	mov %rax, %gs:AREA_EXIT
leave_with_rdx_saved:
	mov %gs:AREA_RDX, %rdx
leave_saved:
	mov %rcx, %gs:AREA_TARGET
	restore_flags
	mov %gs:AREA_RAX, %rax
	mov %gs:AREA_RCX, %rcx
leave:
	jmp *%gs:AREA_LEAVE

/* %rcx is the return address. Returning to our own code keeps the processor's predictions right. */
	.balign 64
return_saved:
	mov %rdx, %gs:AREA_RDX
	mov %gs:AREA_TOP, %rdx
	cmp FRAME_RETURN(%rdx), %rcx
	jne leave_with_rdx_saved
	cmp FRAME_SP(%rdx), %rsp
	jne leave_with_rdx_saved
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
tail_call:
	mov %rax, %gs:AREA_RAX
	save_flags
tail_call_saved:
	mov %rdx, %gs:AREA_RDX
	mov %gs:AREA_TOP, %rdx
	cmpq $0, FRAME_RETURN(%rdx)
	js leave_by_note
	cmp %gs:AREA_LIMIT, %rdx
	jae leave_by_note
	mov NOTE_LENGTH(%rcx), %eax
	add %rax, %gs:AREA_TOTAL
	lea NOTE_SIZE(%rcx), %rax
	mov %rax, %gs:AREA_TARGET
	mov NOTE_DEPTH(%rcx), %eax
	mov NOTE_ARC(%rcx), %ecx
	cmpq $0, %gs:(%rax)
	jne tail_call_is_recursive
open_tail_frame:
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
tail_call_is_done:
	mov %rdx, %gs:AREA_TOP
	restore_flags
	restore_registers
	jmp *%gs:AREA_TARGET

/* A jump back to a function that jumped here is a loop, and must not pile up frames. */
tail_call_is_recursive:
	add $ARC_RECURSIVE_PART, %ecx
1:	cmp FRAME_DEPTH(%rdx), %eax
	je 2f
	testb $FRAME_IS_TAIL, FRAME_KIND(%rdx)
	lea -FRAME_SIZE(%rdx), %rdx
	jnz 1b
	mov %gs:AREA_TOP, %rdx
	jmp open_tail_frame
2:	incq %gs:ARC_CALLS(%rcx)
	mov %rdx, %gs:AREA_SCRATCH
	mov %gs:AREA_TOP, %rdx
3:	cmp %gs:AREA_SCRATCH, %rdx
	je tail_call_is_done
	close_frame
	jmp 3b

	.balign 64
routines_end:

/* In the order of enum routine. */
routine_offsets:
	.irp routine, leave, leave_saved, tail_call, tail_call_saved, return_saved
	.long \routine - routines_start
	.endr

	.section .note.GNU-stack, "", @progbits
