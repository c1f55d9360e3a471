#include "injected/agent/stack_tags.h"

/* void system_call_on_stack(void *argument, void (*function)(void *), void *top) */
	.text
	.globl system_call_on_stack
	.hidden system_call_on_stack
	.type system_call_on_stack, @function
system_call_on_stack:
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov %rdx, %rsp
	push %rbp
	movabs $(STACK_TAG_SWITCH), %rax
	lea -8(%rsp), %rdx
	xor %rdx, %rax
	push %rax
	call *%rsi
	movq $0, (%rsp)
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size system_call_on_stack, . - system_call_on_stack

	.section .note.GNU-stack, "", @progbits
