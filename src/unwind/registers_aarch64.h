/* The registers of AArch64, numbered as in DWARF, and the few facts of its ABI that unwinding uses.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum register_number {
	REGISTER_X0,
	REGISTER_X1,
	REGISTER_X8 = 8,
	REGISTER_X19 = 19,
	REGISTER_FP = 29,
	REGISTER_LR,
	REGISTER_SP,
	REGISTER_PC,
	REGISTER_COUNT
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define REGISTERS_ALL (REGISTER_BIT(REGISTER_COUNT) - 1)
#define REGISTERS_PRESERVED (REGISTER_BIT(REGISTER_LR) - REGISTER_BIT(REGISTER_X19))

#define WORD_SIZE 8
#define RED_ZONE_SIZE 0

#define REGISTER_RETURN REGISTER_LR
#define CALL_PUSHED_SIZE 0

/* The registers that a function saves in its frame before it changes them. */
#define CALLEE_SAVED_COUNT 12
#define CALLEE_SAVED_FP 0
#define CALLEE_SAVED_LR 1
static const uint8_t callee_saved_registers[CALLEE_SAVED_COUNT] = {
	REGISTER_FP, REGISTER_LR, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
};

/* GCC saves them below the variables, so they can be far from the CFA. */
typedef int16_t saved_slot;
#define SAVED_SLOT_MIN INT16_MIN

static inline int saved_return_slot(const saved_slot saved[CALLEE_SAVED_COUNT])
{
	return saved[CALLEE_SAVED_LR];
}

#define FRAME_RECORD_SLOTS                                     \
	{                                                      \
		[CALLEE_SAVED_FP] = -2, [CALLEE_SAVED_LR] = -1 \
	}
#define FRAME_RECORD_IS_AT_TOP false

#define SIGNAL_FRAME_CONTEXT_OFFSET 128 /* past the siginfo_t */
#define SIGNAL_CONTEXT_REGISTERS_OFFSET 184
static const uint8_t signal_context_registers[REGISTER_COUNT] = {
	0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10, 11, 12, 13, 14, 15, 16,
	17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
};

static const uint8_t system_call_argument_registers[] = { 0, 1, 2, 3, 4, 5 };

struct registers {
	uint64_t value[REGISTER_COUNT];
	uint64_t known; /* a REGISTER_BIT for each value that can be trusted */
};

/* These three are left out where the fuzzer guesses AArch64's frames on another processor. */
#ifdef __aarch64__

/*
 * Only the processor knows which bits hold the signature, since that depends on the kernel's width
 * of addresses. One that signs nothing takes the instruction for a no-op.
 */
static inline uint64_t return_address_strip(uint64_t address)
{
	register uint64_t link __asm__("x30") = address;
	__asm__("hint #7" : "+r"(link)); /* xpaclri */
	return link;
}

/*
 * A frame that holds SVE vectors is described in terms of their size, in words. All threads have
 * the same as ours, unless they ask for another. The kernel answers for the register of features.
 */
static inline bool registers_get_constant(uint64_t number, uint64_t *value)
{
	const uint64_t vector_granules = 46;
	if (number != vector_granules)
		return false;
	uint64_t features;
	__asm__ volatile("mrs %0, id_aa64pfr0_el1" : "=r"(features));
	if (!(features >> 32 & 15))
		return false;
	register uint64_t words __asm__("x0");
	__asm__ volatile(".inst 0x04e0e3e0" : "=r"(words)); /* cntd x0 */
	*value = words;
	return true;
}

/* Those of the function that this is inlined into, which must not return during the walk. */
static inline __attribute__((always_inline)) void registers_take_here(struct registers *registers)
{
	*registers = (struct registers){ .known = REGISTERS_PRESERVED | REGISTER_BIT(REGISTER_SP) |
						  REGISTER_BIT(REGISTER_PC) };
	/* To name x30 as changed makes even a leaf save its return address. */
	__asm__ volatile("stp x19, x20, [%[to], #19 * 8]\n\t"
			 "stp x21, x22, [%[to], #21 * 8]\n\t"
			 "stp x23, x24, [%[to], #23 * 8]\n\t"
			 "stp x25, x26, [%[to], #25 * 8]\n\t"
			 "stp x27, x28, [%[to], #27 * 8]\n\t"
			 "str x29, [%[to], #29 * 8]\n\t"
			 "mov x16, sp\n\t"
			 "adr x30, .\n\t"
			 "stp x16, x30, [%[to], #31 * 8]"
			 :
			 : [to] "r"(registers->value)
			 : "x16", "x30", "memory");
}

#endif

/* The C library's table for clone() holds only for the parent, though the child starts in it too.
 */
#define CLONE_HAS_TABLE true

/* If clone() may have just returned 0 in a child with a stack of its own, its address; otherwise 0.
 */
static inline uint64_t registers_find_clone(const struct registers *registers)
{
	const uint64_t clone = 220, clone3 = 435;
	const uint64_t *values = registers->value;
	return registers->known == REGISTERS_ALL && !values[REGISTER_X0] && values[REGISTER_X1] &&
			       (values[REGISTER_X8] == clone || values[REGISTER_X8] == clone3)
		       ? values[REGISTER_PC] - 4
		       : 0;
}
