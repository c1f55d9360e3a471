/* The ways between translated code, the dispatcher and the kernel. switch.h describes them. */
#include <sys/syscall.h>

#include "injected/translator/offsets.h"

/* Our own code could not run with it. Java sets it, to tell a 486 from a 386. */
#define ALIGNMENT_CHECK_FLAG 0x40000

.macro entry name
	.globl \name
	.hidden \name
\name:
.endm

/* Applies `operation` to each register but rax, with its place in a struct thread_state. */
.macro for_registers operation
	place = 8
	.irp register, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	\operation %\register, place
	place = place + 8
	.endr
.endm

.macro save register, place
	mov \register, \place(%rax)
.endm

.macro restore register, place
	mov \place(%rax), \register
.endm

	.text
entry switch_leave_borrowing
	mov %r11, %gs:AREA_CLOCK
	mov %gs:AREA_BORROWED, %r9
	mov %gs:AREA_BORROWED + 8, %r10
	mov %gs:AREA_BORROWED + 16, %r11
entry switch_leave
	mov %rax, %gs:AREA_RAX
	mov %gs:AREA_THREAD, %rax
	for_registers save
	mov THREAD_STACK(%rax), %rsp
	pushf
	pop THREAD_FLAGS(%rax)
	mov %gs:AREA_RAX, %rcx
	mov %rcx, (%rax)
1:	cld
	testl $ALIGNMENT_CHECK_FLAG, THREAD_FLAGS(%rax)
	jz 2f
	push $0
	popf
2:	mov %rax, %rdi
	call dispatch

/* A signal that arrives in here starts it again. */
entry switch_resume
	mov %gs:AREA_THREAD, %rax
	mov THREAD_STACK(%rax), %rsp
	cmpl $0, THREAD_PENDING(%rax)
	jne switch_to_dispatcher
	mov THREAD_HOST(%rax), %rcx
	mov %rcx, %gs:AREA_TARGET
	push THREAD_FLAGS(%rax)
	popf
	for_registers restore
	mov THREAD_RESUMED_R11(%rax), %r11
	mov (%rax), %rax
	jmp *%gs:AREA_TARGET
entry switch_resume_end

/* With the program's registers already in the thread. */
entry switch_to_dispatcher
	movq $0, %gs:AREA_EXIT
	mov %gs:AREA_THREAD, %rax
	mov THREAD_STACK(%rax), %rsp
	jmp 1b

/* long switch_system_call(const struct thread_state *, long number, const long arguments[6]) */
entry switch_system_call
	mov %rdi, %r11
	mov %rsi, %rax
	mov 40(%rdx), %r9
	mov 32(%rdx), %r8
	mov 24(%rdx), %r10
	mov 8(%rdx), %rsi
	mov (%rdx), %rdi
	mov 16(%rdx), %rdx
/* A signal from here up to the call, where the kernel also puts one that restarts, puts it off. */
entry switch_system_call_check
	cmpl $0, THREAD_PENDING(%r11)
	jne switch_system_call_put_off
	syscall
entry switch_system_call_done
	ret
entry switch_system_call_put_off
	mov $SYSTEM_CALL_PUT_OFF, %rax
	ret

/* long switch_refuse(long number, const long arguments[6]) */
entry switch_refuse
	mov %rdi, %rax
	mov 40(%rsi), %r9
	mov 32(%rsi), %r8
	mov 24(%rsi), %r10
	mov 16(%rsi), %rdx
	mov (%rsi), %rdi
	mov 8(%rsi), %rsi
	syscall
entry switch_refuse_done
	ret

/* long switch_clone(flags, struct thread_state *child, parent_tid, child_tid, tls, number) */
entry switch_clone
	mov %r9, %rax
	mov %rcx, %r10
	mov %rsi, %r9
	mov THREAD_STACK(%rsi), %rsi
	syscall
	test %rax, %rax
	jnz 2f
	mov THREAD_STACK(%r9), %rsp /* vfork() takes no stack */
	mov %r9, %rdi
	call thread_run_child
2:	ret

/* void switch_exit(void *memory, size_t size, long status), where the memory holds our stack */
entry switch_exit
	mov $SYS_munmap, %eax
	syscall
	mov %rdx, %rdi
	mov $SYS_exit, %eax
	syscall

/* void switch_exit_to_spare(uint32_t *has_left_stack, long status) */
entry switch_exit_to_spare
	movl $1, (%rdi)
	mov %rsi, %rdi
	mov $SYS_exit, %eax
	syscall

entry switch_signal_return
	mov $SYS_rt_sigreturn, %eax
	syscall

	.section .note.GNU-stack, "", @progbits
