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

/* Where the stack has these, once a routine of a miss has saved its five registers. */
#define MISS_SITE 48
#define MISS_MODELS 56

/* The slot of the line whose number is in `number`, into rdi, and its address into rax. */
.macro find_slot level, number
	mov \number, %rdi
	and MISS_MODELS + \level + LEVEL_SLOT_MASK(%rsp), %edi
	shl $4, %edi
	add MISS_MODELS + \level + LEVEL_TABLE(%rsp), %rdi
	mov \number, %rax
	shl $6, %rax
.endm

/* Gives the slot in rdi the way that was used longest ago, in the set of the line numbered rsi. */
.macro replace_oldest level
	mov %esi, %edx
	and MISS_MODELS + \level + LEVEL_SET_MASK(%rsp), %edx
	shl $6, %edx
	add MISS_MODELS + \level + LEVEL_SLOTS_OF_WAYS(%rsp), %rdx
	mov (%rdx), %rcx
	mov 8(%rcx), %rcx
	shl $3, %rcx
	.irp way, 1, 2, 3, 4, 5, 6, 7
	mov 8 * \way(%rdx), %rax
	mov 8(%rax), %rax
	lea \way(, %rax, 8), %rax
	cmp %rax, %rcx
	cmova %rax, %rcx
	.endr
	and $7, %ecx
	mov (%rdx, %rcx, 8), %rax
	movq $0, (%rax)
	mov %rdi, (%rdx, %rcx, 8)
.endm

/* As raise_event() in models.c, and for the site. `last` is 1 for the last level. */
.macro count_miss event, last
	mov MISS_SITE(%rsp), %eax
	shr $SITE_SIZE_BITS, %eax
	incq %gs:8 * \last(, %rax, 8)
	incq %gs:AREA_EVENTS + 8 * (\event + \last)
	incq %gs:AREA_CONTEXT_EVENTS + 8 * (\event + \last)
	mov %gs:AREA_CONTEXT, %eax
	incq %gs:8 + 8 * (\event + \last)(%rax)
.endm

/* After a call of C, through which the signal handler does not step; see signals.h. */
.macro resume_steps
	mov %gs:AREA_THREAD, %r9
	cmpl $0, THREAD_PENDING(%r9)
	je 9f
	pushf
	orq $TRAP_FLAG, (%rsp)
	popf
9:
.endm

.macro end_miss
	.irp register, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	ret
.endm

/*
 * r9 is the address, and the stack has the site. The flags are free. This does what caches_access()
 * does, for a usual cache and if no two lines want one slot. rsi is the number of the last line.
 */
.macro miss name, event, level
	.balign 64
\name:
	.irp register, rax, rcx, rdx, rsi, rdi
	push %\register
	.endr
	cmpb $0, MISS_MODELS + \level + LEVEL_IS_USUAL(%rsp)
	je \name\()_in_general
	mov MISS_SITE(%rsp), %esi
	and $(1 << SITE_SIZE_BITS) - 1, %esi
	add %r9, %rsi
	shr $6, %rsi
	mov %r9, %rdx
	shr $6, %rdx
	cmp %rdx, %rsi
	jne \name\()_across_lines
\name\()_last_line:
	find_slot \level, %rsi
	inc %r11
	cmp %rax, (%rdi)
	je \name\()_hits
	cmpq $0, (%rdi)
	jne \name\()_in_general
	mov %rax, (%rdi)
	mov %r11, 8(%rdi)
	replace_oldest \level
	count_miss \event, 0

	/* In the last level, r9 numbers each line in turn. */
	shr $6, %r9
	mov MISS_MODELS + MODELS_NEWEST_LINES(%rsp), %rdx
1:	mov %r9d, %eax
	and MISS_MODELS + MODELS_LL + LEVEL_SET_MASK(%rsp), %eax
	cmp %r9, (%rdx, %rax, 8)
	jne \name\()_among_older
2:	inc %r9
	cmp %r9d, %esi
	jns 1b
	end_miss

/* rcx is the line that moves down. An access across lines misses once, which rsi's sign notes. */
\name\()_among_older:
	mov (%rdx, %rax, 8), %rcx
	mov %r9, (%rdx, %rax, 8)
	mov MISS_MODELS + MODELS_LL + LEVEL_WAYS(%rsp), %edi
	imul %edi, %eax
	mov MISS_MODELS + MODELS_OLDER_LINES(%rsp), %rdx
	lea (%rdx, %rax, 8), %rdx
3:	jrcxz 4f
	dec %edi
	jz 4f
	add $8, %rdx
	mov (%rdx), %rax
	mov %rcx, (%rdx)
	mov %rax, %rcx
	cmp %r9, %rcx
	jne 3b
	jmp 5f
4:	bts $63, %rsi
	jc 5f
	count_miss \event, 1
5:	mov MISS_MODELS + MODELS_NEWEST_LINES(%rsp), %rdx
	jmp 2b

\name\()_hits:
	mov %r11, 8(%rdi)
	end_miss

\name\()_across_lines:
	find_slot \level, %rdx
	cmp %rax, (%rdi)
	jne \name\()_in_general
	inc %r11
	mov %r11, 8(%rdi)
	test %rdx, %rdx			/* line 0 looks like an empty place */
	jnz \name\()_last_line

\name\()_in_general:
	mov MISS_SITE(%rsp), %edx
	lea MISS_MODELS(%rsp), %rdi
	push %r8
	push %r10
	mov %r9, %rsi
	mov $\event, %ecx
	mov %r11, %r8
	mov %gs:AREA_THREAD, %r9
	mov THREAD_AREA(%r9), %r9
	call *MODELS_MISS(%rdi)
	mov %rax, %r11
	resume_steps
	pop %r10
	pop %r8
	end_miss
.endm

	miss fetch_miss, FETCH_MISSES, MODELS_I1
	miss read_miss, READ_MISSES, MODELS_D1
	miss write_miss, WRITE_MISSES, MODELS_D1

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
	mov %rsp, %rsi
	lodsb				/* shows the direction flag, far sooner than pushf */
	mov %rsp, %rdi
	cmp %rsp, %rsi
	mov %r9, %rsi
	mov 64(%rsp), %edx
	mov 72(%rsp), %ecx
	mov %r11, %r8
	mov %gs:AREA_THREAD, %r9
	push %r11
	push %r11			/* aligns the stack */
	jb 2f
	call *96 + MODELS_SHARE(%rsp)
1:	resume_steps
	.irp register, r11, r11, r10, r8, rdi, rsi, rdx, rcx, rax
	pop %\register
	.endr
	ret
2:	cld
	call *96 + MODELS_SHARE(%rsp)
	std
	jmp 1b

	.balign 64
model_routines_end:

/* In the order of enum routine. */
model_routine_offsets:
	.irp routine, fetch_miss, read_miss, write_miss, taken, not_taken, indirect, sharing
	.long \routine - model_routines_start
	.endr

	.section .note.GNU-stack, "", @progbits
