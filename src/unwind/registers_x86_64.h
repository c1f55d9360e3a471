/* The registers of x86-64, numbered as in DWARF, and the few facts of its ABI that unwinding uses.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum register_number {
	REGISTER_RAX,
	REGISTER_RDX,
	REGISTER_RCX,
	REGISTER_RBX,
	REGISTER_RSI,
	REGISTER_RDI,
	REGISTER_FP,
	REGISTER_SP,
	REGISTER_R8,
	REGISTER_R9,
	REGISTER_R10,
	REGISTER_R11,
	REGISTER_R12,
	REGISTER_R13,
	REGISTER_R14,
	REGISTER_R15,
	REGISTER_PC,
	REGISTER_COUNT
};

#define REGISTER_BIT(number) (UINT32_C(1) << (number))
#define REGISTERS_ALL (REGISTER_BIT(REGISTER_COUNT) - 1)
#define REGISTERS_PRESERVED                                                                    \
	(REGISTER_BIT(REGISTER_FP) | REGISTER_BIT(REGISTER_RBX) | REGISTER_BIT(REGISTER_R12) | \
	 REGISTER_BIT(REGISTER_R13) | REGISTER_BIT(REGISTER_R14) | REGISTER_BIT(REGISTER_R15))

#define WORD_SIZE 8
#define RED_ZONE_SIZE 128

/* The registers that a function must give back to its caller unchanged. */
#define CALLEE_SAVED_COUNT 6
#define CALLEE_SAVED_FP 0
static const uint8_t callee_saved_registers[CALLEE_SAVED_COUNT] = {
	REGISTER_FP, REGISTER_RBX, REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
};

/* The order of the general registers in a signal's ucontext_t, and where in it they start. */
#define SIGNAL_CONTEXT_REGISTERS_OFFSET 40
static const uint8_t signal_context_registers[REGISTER_COUNT] = {
	REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11, REGISTER_R12, REGISTER_R13,
	REGISTER_R14, REGISTER_R15, REGISTER_RDI, REGISTER_RSI, REGISTER_FP,  REGISTER_RBX,
	REGISTER_RDX, REGISTER_RAX, REGISTER_RCX, REGISTER_SP,	REGISTER_PC,
};

struct registers {
	uint64_t value[REGISTER_COUNT];
	uint32_t known; /* a REGISTER_BIT for each value that can be trusted */
};

static inline bool registers_get(const struct registers *registers, uint64_t number,
				 uint64_t *value)
{
	if (number >= REGISTER_COUNT || !(registers->known & REGISTER_BIT(number)))
		return false;
	*value = registers->value[number];
	return true;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->value[number] = value;
	registers->known |= REGISTER_BIT(number);
}
