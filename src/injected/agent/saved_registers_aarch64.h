/* The part of saved_registers.h that is particular to AArch64. */
#pragma once

#define SAVED_GENERAL_SIZE 160
#define SAVED_REGISTERS_SIZE (SAVED_GENERAL_SIZE + 512)
/* What the stub of a system call takes of the stack: x16, x17 and x30, below a red zone for Go. */
#define SAVED_STUB_FRAME 160

#ifndef __ASSEMBLER__
#include <stdint.h>

struct saved_registers {
	union {
		uint64_t general[19];
		uint64_t arguments[8];
		uint64_t result;
	};
	uint64_t flags;
	/* No call keeps more of them than this, not even a system call. */
	_Alignas(16) char vectors[32][16];
};

_Static_assert(sizeof(struct saved_registers) == SAVED_REGISTERS_SIZE, "as the entries have it");

static inline long saved_system_call_number(const struct saved_registers *registers)
{
	return (int)registers->general[8];
}

static inline long saved_system_call_argument(const struct saved_registers *registers, int index)
{
	return (long)registers->arguments[index];
}

/* The stub has the program's value of this register. */
static inline void saved_registers_set_verdict(struct saved_registers *registers, int verdict)
{
	registers->general[16] = verdict;
}
#endif
