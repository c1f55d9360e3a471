/* The part of tracee.h that is particular to AArch64. */
#pragma once

static inline uint64_t tracee_pc(const struct tracee *tracee)
{
	return tracee->registers.pc;
}

static inline void tracee_set_pc(struct tracee *tracee, uint64_t pc)
{
	tracee->registers.pc = pc;
}

static inline uint64_t tracee_sp(const struct tracee *tracee)
{
	return tracee->registers.sp;
}

static inline unsigned long long *tracee_argument(struct tracee *tracee, int index)
{
	return &tracee->registers.regs[index];
}

static inline long tracee_result(const struct tracee *tracee)
{
	return (long)tracee->registers.regs[0];
}

/* One of the kernel's sets of registers. The first returns how many bytes it has read, or 0. */
size_t tracee_read_set(const struct tracee *tracee, long type, void *bytes, size_t size);
bool tracee_write_set(const struct tracee *tracee, long type, const void *bytes, size_t size);

/* The system call that the kernel takes the thread to be in, or -1. */
bool tracee_set_call(const struct tracee *tracee, int number);

/* 0 if it cannot be read. */
uint32_t tracee_instruction_at(const struct tracee *tracee, uint64_t address);
