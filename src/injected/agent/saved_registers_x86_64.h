/* The part of saved_registers.h that is particular to x86-64. */
#pragma once

#define SAVED_VECTORS_SIZE 256
#define SAVED_REGISTERS_SIZE (SAVED_VECTORS_SIZE + 80)
#define SAVED_RESULT_OFFSET (SAVED_VECTORS_SIZE + 48)
#define SAVED_RED_ZONE 128

#ifndef __ASSEMBLER__
#include <stdint.h>

struct saved_registers {
	/* Our code leaves their upper halves alone. */
	_Alignas(16) char vectors[SAVED_VECTORS_SIZE];
	uint64_t arguments[6];
	uint64_t result; /* also a system call's number */
	uint64_t r10;
	uint64_t r11;
};

_Static_assert(sizeof(struct saved_registers) == SAVED_REGISTERS_SIZE, "as the entries have it");

static inline long saved_system_call_number(const struct saved_registers *registers)
{
	return (long)registers->result;
}

static inline long saved_system_call_argument(const struct saved_registers *registers, int index)
{
	return (long)(index == 3 ? registers->r10 : registers->arguments[index]);
}

/* The kernel overwrites this register, so the stub is free to use it. */
static inline void saved_registers_set_verdict(struct saved_registers *registers, int verdict)
{
	registers->r11 = verdict;
}
#endif
