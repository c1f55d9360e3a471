/*
 * What probes call, on the models' stack; see probes.h. Like the other routines, these are copied to
 * the code cache. They keep all registers but r9, and the clock in r11.
 */
#include "injected/translator/offsets.h"

	.section .rodata
	.globl model_routines_start, model_routines_end, model_routine_offsets
	.hidden model_routines_start, model_routines_end, model_routine_offsets
	.balign 64
model_routines_start:

/* r9 is the address, and the stack has the site. The flags are free. */
.macro miss name, event
	.balign 64
\name:
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r10
	push %\register
	.endr
	mov 64(%rsp), %edx
	lea 72(%rsp), %rdi
	mov %r9, %rsi
	mov $\event, %ecx
	mov %r11, %r8
	mov %gs:AREA_THREAD, %r9
	mov THREAD_AREA(%r9), %r9
	call *MODELS_MISS(%rdi)
	mov %rax, %r11
	.irp register, r10, r8, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	ret
.endm

	miss fetch_miss, FETCH_MISSES
	miss read_miss, READ_MISSES
	miss write_miss, WRITE_MISSES

/* r9 has the counter's place, and above it the offset of the predictor's entry, which rdx gets. */
.macro begin_branch name
	.balign 64
\name:
	push %rax
	push %rdx
	push %rsi
	lahf
	seto %al
	mov %r9, %rdx
	shr $32, %rdx
	mov %r9d, %r9d
.endm
#define MODELS 32

/* rsi is 1 for a wrong prediction. `events` is the offset of the first of two among the branches'. */
.macro end_branch events
	incq %gs:(%r9)
	add %rsi, %gs:8(%r9)
	mov %gs:AREA_BRANCH_EVENTS, %rdx
	incq %gs:\events(%rdx)
	add %rsi, %gs:\events + 8(%rdx)
	add $127, %al
	sahf
	pop %rsi
	pop %rdx
	pop %rax
	ret
.endm

.macro conditional name, outcome
	begin_branch \name
	mov MODELS + MODELS_HISTORY(%rsp), %rsi
	add %rsi, %rdx
	lea \outcome(%rsi, %rsi), %esi
	and $BRANCH_HISTORIES - 1, %esi
	mov %rsi, MODELS + MODELS_HISTORY(%rsp)
	movzbl MODELS(%rsp, %rdx), %esi
	.if \outcome
	cmp $3, %esi
	adcb $0, MODELS(%rsp, %rdx)
	xor $2, %esi
	.else
	cmp $1, %esi
	adcb $-1, MODELS(%rsp, %rdx)
	.endif
	shr %esi
	end_branch 0
.endm

	conditional taken, 1
	conditional not_taken, 0

/* rcx is the target. */
	begin_branch indirect
	xor %esi, %esi
	cmp %rcx, MODELS + MODELS_TARGETS(%rsp, %rdx)
	setne %sil
	mov %rcx, MODELS + MODELS_TARGETS(%rsp, %rdx)
	end_branch 16

/* r9 may be an address, and the stack has the probe and the site. The flags are free. */
	.balign 64
sharing:
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r10
	push %\register
	.endr
	mov %rsp, %rdi
	mov %r9, %rsi
	mov 64(%rsp), %edx
	mov 72(%rsp), %ecx
	mov %r11, %r8
	mov %gs:AREA_THREAD, %r9
	push %r11
	pushf
	testb $4, 1(%rsp)		/* the direction flag */
	jz 1f
	cld
1:	call *96 + MODELS_SHARE(%rsp)
	pop %rax
	test $4, %ah
	jz 2f
	std
2:	.irp register, r11, r10, r8, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	ret

	.balign 64
model_routines_end:

/* In the order of enum routine. */
model_routine_offsets:
	.irp routine, fetch_miss, read_miss, write_miss, taken, not_taken, indirect, sharing
	.long \routine - model_routines_start
	.endr

	.section .note.GNU-stack, "", @progbits
