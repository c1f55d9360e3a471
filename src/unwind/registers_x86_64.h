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

/* Where call-frame information has the return address, and how much of the stack a call takes. */
#define REGISTER_RETURN REGISTER_PC
#define CALL_PUSHED_SIZE WORD_SIZE

/* The registers that a function must give back to its caller unchanged. */
#define CALLEE_SAVED_COUNT 6
#define CALLEE_SAVED_FP 0
static const uint8_t callee_saved_registers[CALLEE_SAVED_COUNT] = {
	REGISTER_FP, REGISTER_RBX, REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
};

/* A place in a frame, in words from the CFA. */
typedef int8_t saved_slot;
#define SAVED_SLOT_MIN INT8_MIN

/* Where the return address is, or 0 if it is still in REGISTER_RETURN. */
static inline int saved_return_slot(const saved_slot saved[CALLEE_SAVED_COUNT])
{
	return -1;
}

/* A frame record is the caller's frame pointer and the return address, to which the own points. */
#define FRAME_RECORD_SLOTS             \
	{                              \
		[CALLEE_SAVED_FP] = -2 \
	}
#define FRAME_RECORD_IS_AT_TOP true

/*
 * How far above the stack pointer the ucontext_t lies when a handler has returned, where in it the
 * general registers start, and their order.
 */
#define SIGNAL_FRAME_CONTEXT_OFFSET 0
#define SIGNAL_CONTEXT_REGISTERS_OFFSET 40
static const uint8_t signal_context_registers[REGISTER_COUNT] = {
	REGISTER_R8,  REGISTER_R9,  REGISTER_R10, REGISTER_R11, REGISTER_R12, REGISTER_R13,
	REGISTER_R14, REGISTER_R15, REGISTER_RDI, REGISTER_RSI, REGISTER_FP,  REGISTER_RBX,
	REGISTER_RDX, REGISTER_RAX, REGISTER_RCX, REGISTER_SP,	REGISTER_PC,
};

static const uint8_t system_call_argument_registers[] = { REGISTER_RDI, REGISTER_RSI, REGISTER_RDX,
							  REGISTER_R10, REGISTER_R8,  REGISTER_R9 };

struct registers {
	uint64_t value[REGISTER_COUNT];
	uint32_t known; /* a REGISTER_BIT for each value that can be trusted */
};

/* Takes the signature off a return address that was read from a register or a stack. */
static inline uint64_t return_address_strip(uint64_t address)
{
	return address;
}

/* A register of DWARF's that is the same in all frames. */
static inline bool registers_get_constant(uint64_t number, uint64_t *value)
{
	return false;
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

#define CLONE_HAS_TABLE false

/*
 * If a system call may have just returned 0, as clone() does in the child, its address; otherwise
 * 0. The call leaves its end in %rcx, and the next few instructions keep it.
 */
static inline uint64_t registers_find_clone(const struct registers *registers)
{
	const uint64_t max_distance = 32;
	const uint64_t *values = registers->value;
	return registers->known == REGISTERS_ALL && !values[REGISTER_RAX] &&
			       values[REGISTER_PC] - values[REGISTER_RCX] < max_distance
		       ? values[REGISTER_RCX] - 2
		       : 0;
}
