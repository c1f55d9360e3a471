#include <sys/syscall.h>

#include "injected/shared/assembly_aarch64.h"

/* void signal_stack_entry(int number, siginfo_t *signal, void *context) */
	.text
function signal_stack_entry
	stp x29, x30, [sp, #-48]!
	.cfi_def_cfa_offset 48
	.cfi_offset x29, -48
	.cfi_offset x30, -40
	stp x0, x1, [sp, #16]
	str x2, [sp, #32]
	add x1, sp, #48
	mov x2, x29
	mov x29, sp
	bl signal_stack_prepare
	mov x16, x0 /* a jump through this register may land where a call does */
	mov x17, x1
	ldp x0, x1, [sp, #16]
	ldr x2, [sp, #32]
	ldp x29, x30, [sp], #48
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	add x1, x1, x17
	add x2, x2, x17
	add x29, x29, x17
	add sp, sp, x17
	br x16
end_function signal_stack_entry

/* Unwinders know a signal's frame by these instructions, if no function covers the one before. */
	nop
	.globl signal_return
	.hidden signal_return
	.type signal_return, %function
signal_return:
	mov x8, #SYS_rt_sigreturn
	svc #0
	.size signal_return, . - signal_return
