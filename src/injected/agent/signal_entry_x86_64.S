#include <sys/syscall.h>

/* void signal_stack_entry(int number, siginfo_t *signal, void *context) */
	.text
	.globl signal_stack_entry
	.hidden signal_stack_entry
	.type signal_stack_entry, @function
signal_stack_entry:
	.cfi_startproc
	push %rdi
	.cfi_adjust_cfa_offset 8
	push %rsi
	.cfi_adjust_cfa_offset 8
	push %rdx
	.cfi_adjust_cfa_offset 8
	lea 24(%rsp), %rsi
	call signal_stack_prepare
	mov %rax, %r11
	mov %rdx, %rcx
	pop %rdx
	.cfi_adjust_cfa_offset -8
	pop %rsi
	.cfi_adjust_cfa_offset -8
	pop %rdi
	.cfi_adjust_cfa_offset -8
	add %rcx, %rdx
	add %rcx, %rsi
	add %rcx, %rsp
	xor %eax, %eax
	jmp *%r11
	.cfi_endproc
	.size signal_stack_entry, . - signal_stack_entry

/* Unwinders know a signal's frame by these instructions, if no function covers the byte before. */
	nop
	.globl signal_return
	.hidden signal_return
	.type signal_return, @function
signal_return:
	mov $SYS_rt_sigreturn, %rax
	syscall
	.size signal_return, . - signal_return

	.section .note.GNU-stack, "", @progbits
