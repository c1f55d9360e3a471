/* The part of tracee.h that is particular to x86-64. */
#pragma once

#define TRACEE_CODE_SEGMENT_64 0x33

static inline uint64_t tracee_pc(const struct tracee *tracee)
{
	return tracee->registers.rip;
}

static inline void tracee_set_pc(struct tracee *tracee, uint64_t pc)
{
	tracee->registers.rip = pc;
}

static inline uint64_t tracee_sp(const struct tracee *tracee)
{
	return tracee->registers.rsp;
}

static inline unsigned long long *tracee_argument(struct tracee *tracee, int index)
{
	struct user_regs_struct *registers = &tracee->registers;
	unsigned long long *const all[] = { &registers->rdi, &registers->rsi, &registers->rdx,
					    &registers->r10, &registers->r8,  &registers->r9 };
	return all[index];
}

static inline long tracee_result(const struct tracee *tracee)
{
	return (long)tracee->registers.rax;
}
