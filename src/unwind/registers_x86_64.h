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

/* `context` is the ucontext_t that a signal's handler gets. */
static inline void registers_take_from_signal(struct registers *registers, const void *context)
{
	const uint64_t *saved =
		(const uint64_t *)((const char *)context + SIGNAL_CONTEXT_REGISTERS_OFFSET);
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		registers->value[signal_context_registers[i]] = saved[i];
	registers->known = REGISTERS_ALL;
}

/* Those of the function that this is inlined into, which must not return during the walk. */
static inline __attribute__((always_inline)) void registers_take_here(struct registers *registers)
{
	*registers = (struct registers){ .known = REGISTERS_PRESERVED | REGISTER_BIT(REGISTER_SP) |
						  REGISTER_BIT(REGISTER_PC) };
	__asm__ volatile("mov %%rbx, %c[rbx](%[to])\n\t"
			 "mov %%rbp, %c[rbp](%[to])\n\t"
			 "mov %%rsp, %c[rsp](%[to])\n\t"
			 "mov %%r12, %c[r12](%[to])\n\t"
			 "mov %%r13, %c[r12]+8(%[to])\n\t"
			 "mov %%r14, %c[r12]+16(%[to])\n\t"
			 "mov %%r15, %c[r12]+24(%[to])\n\t"
			 "lea 0(%%rip), %%rax\n\t"
			 "mov %%rax, %c[pc](%[to])"
			 :
			 : [to] "D"(registers->value), [rbx] "i"(REGISTER_RBX * WORD_SIZE),
			   [rbp] "i"(REGISTER_FP * WORD_SIZE), [rsp] "i"(REGISTER_SP * WORD_SIZE),
			   [r12] "i"(REGISTER_R12 * WORD_SIZE), [pc] "i"(REGISTER_PC * WORD_SIZE)
			 : "rax", "memory");
}

/*
 * If a system call may have just returned 0, as clone() does in the child, the address after it;
 * otherwise 0. The call leaves that in %rcx, and the next few instructions keep it.
 */
static inline uint64_t registers_find_return_of_clone(const struct registers *registers)
{
	const uint64_t max_distance = 32;
	uint64_t result, address;
	return registers_get(registers, REGISTER_RAX, &result) && !result &&
			       registers_get(registers, REGISTER_RCX, &address) &&
			       registers->value[REGISTER_PC] - address < max_distance
		       ? address
		       : 0;
}
