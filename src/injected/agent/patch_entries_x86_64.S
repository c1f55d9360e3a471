/* The handlers of patch_layout.h that keep every register. */
#include "injected/agent/saved_registers_x86_64.h"

#define COPIED_STACK_WORDS 4 /* as many as a borrowed epilogue pops before %r15 */

.macro move_registers move, base
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	\move movaps, %xmm\n, 16*\n, \base
	.endr
	.set place, SAVED_VECTORS_SIZE
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11
	\move mov, %\register, place, \base
	.set place, place + 8
	.endr
.endm

.macro store instruction, register, offset, base
	\instruction \register, \offset(\base)
.endm

.macro load instruction, register, offset, base
	\instruction \offset(\base), \register
.endm

.macro begin name
	.globl \name
	.hidden \name
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

/* Aligns the stack, whatever it was before, and sets the first and third argument of a call. */
.macro save_for_call
	and $-16, %rsp
	sub $SAVED_REGISTERS_SIZE, %rsp
	move_registers store, %rsp
	mov %rsp, %rdi
	mov %rbp, %rdx
.endm

	.text

/*
 * The stub has pushed the patch. The frame pointer takes its place, which makes a usual frame, with
 * the preserved registers where the rules of a borrowed epilogue look for them.
 */
begin patched_careful_entry
	.cfi_def_cfa_offset 16
	.irp register, r15, r14, r13, r12, rbx
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	pushq 40(%rsp)
	.cfi_adjust_cfa_offset 8
	mov %rbp, 48(%rsp)
	.cfi_offset %rbp, -16
	lea 48(%rsp), %rbp
	.cfi_def_cfa %rbp, 16
	save_for_call
	mov -48(%rbp), %rsi
	call patched_careful
	move_registers load, %rsp
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
end patched_careful_entry

/*
 * The function returns to the epilogue, which pops the copied words, %r15 and %rbp, and goes on at
 * the label 2. An unwinder goes by the rules from before those pops instead, and so from the hook's
 * frame straight to the program.
 */
begin saved_registers_call
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	.set place, -16
	.irp register, r15, r14, r13, r12, rbx
	push %\register
	.set place, place - 8
	.cfi_offset %\register, place
	.endr
	push %rsi
	push %rcx
	lea 2f(%rip), %rax
	push %rax
	push %rbp
	push %rdi
	.set word, COPIED_STACK_WORDS
	.rept COPIED_STACK_WORDS
	.set word, word - 1
	pushq 16+8*word(%rdx)
	.endr
	mov %rdi, %r15
	mov %rdx, %rbx
	/* A shadow stack would refuse that return. Without one this reads nothing. */
	xor %eax, %eax
	rdsspq %rax
	test %rax, %rax
	jz 0f
	xor %ecx, %ecx
0:	test %rcx, %rcx
	move_registers load, %r15
	jz 1f
	pushq -56(%rbp)
	.cfi_def_cfa %rsp, 136
	mov %rbx, %rbp
	jmp *72(%rsp)
	.cfi_def_cfa %rbp, 16
1:	call *-48(%rbp)
2:	move_registers store, %r15
	lea -40(%rbp), %rsp
	.irp register, rbx, r12, r13, r14, r15, rbp
	pop %\register
	.endr
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
end saved_registers_call

#ifdef AGENT_IS_FREESTANDING
/* The caller has skipped its red zone, pushed a word, and called. Without one it gets a result. */
.macro entry_past_red_zone name, function, pushed
begin \name
	.cfi_def_cfa_offset 8 + \pushed + SAVED_RED_ZONE
	.cfi_offset %rip, -8 - SAVED_RED_ZONE
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16 - \pushed - SAVED_RED_ZONE
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	save_for_call
	.if \pushed
	mov 16(%rbp), %rsi
	.endif
	call \function
	.if !\pushed
	mov %rax, SAVED_RESULT_OFFSET(%rsp)
	.endif
	move_registers load, %rsp
	leave
	.cfi_def_cfa %rsp, 8 + \pushed + SAVED_RED_ZONE
	.cfi_restore %rbp
	ret
end \name
.endm

/*
 * The stub has pushed the address past the system call. For an unwinder that is the return address,
 * so the stub is in no stack.
 */
entry_past_red_zone patched_system_call_entry, patched_system_call, 8
entry_past_red_zone patched_child_entry, patched_child, 8

/* See thread_slots_x86_64.h. */
entry_past_red_zone thread_slot_find_entry, thread_slot_find_or_claim, 0

/* The recorder sends a new program here first. All but its stack pointer is still zero. */
begin boot_entry
	.cfi_undefined %rip
	call boot_start_program
	xor %edx, %edx
	jmp *%rax
end boot_entry
#endif

	.section .note.GNU-stack, "", @progbits
