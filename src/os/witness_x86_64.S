/*
 * The whole program of a witness; see witnesses.h. It starts with all signals blocked, and writes
 * the siginfo_t of each that it gets to stdout, with its own pid in place of si_errno.
 */
#include <asm/unistd.h>

#define PR_SET_PDEATHSIG 1
#define PR_SET_NAME 15
#define SIGKILL 9
#define SIGINFO_SIZE 128
#define SI_ERRNO 4

	.text
	.globl _start
_start:
	mov $__NR_prctl, %eax
	mov $PR_SET_PDEATHSIG, %edi
	mov $SIGKILL, %esi
	syscall
	mov $__NR_prctl, %eax
	mov $PR_SET_NAME, %edi
	lea name(%rip), %rsi
	syscall
	sub $SIGINFO_SIZE, %rsp
	/* The first note is of no signal. It fails if our parent has died already. */
	movl $0, (%rsp)
tell:
	mov $__NR_getpid, %eax
	syscall
	mov %eax, SI_ERRNO(%rsp)
	mov $__NR_write, %eax
	mov $1, %edi
	mov %rsp, %rsi
	mov $SIGINFO_SIZE, %edx
	syscall
	test %rax, %rax
	js end
wait:
	mov $__NR_rt_sigtimedwait, %eax
	lea all_signals(%rip), %rdi
	mov %rsp, %rsi
	xor %edx, %edx
	mov $8, %r10d
	syscall
	test %rax, %rax
	jns tell
	cmp $-4, %rax /* EINTR, after it was stopped */
	je wait
end:
	mov $__NR_exit_group, %eax
	mov $1, %edi
	syscall

all_signals:
	.quad -1
name:
	.asciz "signal-witness"

	.section .note.GNU-stack, "", @progbits
