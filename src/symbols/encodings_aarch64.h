/*
 * The encodings of the AArch64 instructions that move control or make addresses. Each instruction
 * is one word, so these need no disassembler, and know the forms that an old one lacks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define A64_SIZE 4
#define A64_NOP 0xd503201f
#define A64_SYSTEM_CALL 0xd4000001	/* svc #0 */
#define A64_CALL_LANDING_PAD 0xd503245f /* bti c */

/* Linkers may use these two between a call and its function. */
#define A64_FIRST_SCRATCH_REGISTER 16
#define A64_SECOND_SCRATCH_REGISTER 17
#define A64_ADD_SCRATCH_REGISTERS 0x8b110210 /* add x16, x16, x17 */

static inline uint32_t a64_bits(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1U << count) - 1);
}

static inline int64_t a64_signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
	int64_t sign = INT64_C(1) << (count - 1);
	return (a64_bits(word, lowest, count) ^ sign) - sign;
}

/* The register that gets the result, or that a load or a store moves. */
static inline unsigned a64_target(uint32_t word)
{
	return a64_bits(word, 0, 5);
}

/* The first source, which is the base of a load or a store. */
static inline unsigned a64_source(uint32_t word)
{
	return a64_bits(word, 5, 5);
}

static inline unsigned a64_second_source(uint32_t word)
{
	return a64_bits(word, 16, 5);
}

/* nop, bti, and the signing and checking of x30 and x17: all that an old processor ignores. */
static inline bool a64_is_hint(uint32_t word)
{
	return (word & 0xfffff01f) == A64_NOP;
}

enum a64_flow {
	A64_NEXT,
	A64_BRANCH, /* if a condition holds */
	A64_JUMP,
	A64_CALL,
	A64_RETURN,
	A64_TRAP,
};

struct a64_control {
	enum a64_flow flow;
	bool is_direct; /* otherwise a jump or a call goes to a64_source() */
	uint64_t destination;
};

static inline struct a64_control a64_direct(enum a64_flow flow, uint64_t address, int64_t words)
{
	return (struct a64_control){ .flow = flow,
				     .is_direct = true,
				     .destination = address + (uint64_t)(words * A64_SIZE) };
}

static inline struct a64_control a64_control_of(uint32_t word, uint64_t address)
{
	if ((word & 0x7c000000) == 0x14000000) /* b, bl */
		return a64_direct(word >> 31 ? A64_CALL : A64_JUMP, address,
				  a64_signed_bits(word, 0, 26));
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cc, cbz */
		return a64_direct(A64_BRANCH, address, a64_signed_bits(word, 5, 19));
	if ((word & 0x7e000000) == 0x36000000) /* tbz, tbnz */
		return a64_direct(A64_BRANCH, address, a64_signed_bits(word, 5, 14));
	if ((word & 0xfe1f0000) == 0xd61f0000) { /* br, blr, ret, eret, with or without a check */
		unsigned kind = a64_bits(word, 21, 3);
		return (struct a64_control){ .flow = kind == 0	 ? A64_JUMP
						     : kind == 1 ? A64_CALL
								 : A64_RETURN };
	}
	bool traps = !(word >> 16) || (word & 0xffe0001f) == 0xd4200000 || /* udf, brk */
		     (word & 0xffe0001f) == 0xd4400000;			   /* hlt */
	return (struct a64_control){ .flow = traps ? A64_TRAP : A64_NEXT };
}

/* adr and adrp */
static inline bool a64_takes_address(uint32_t word, uint64_t address, uint64_t *result)
{
	uint64_t distance = (uint64_t)(a64_signed_bits(word, 5, 19) * 4) + a64_bits(word, 29, 2);
	*result = word >> 31 ? ((address >> 12) + distance) << 12 : address + distance;
	return (word & 0x1f000000) == 0x10000000;
}

/* add and sub of a constant in 64 bits, without flags. A mov to or from sp is one. */
static inline bool a64_adds_constant(uint32_t word, int64_t *addend)
{
	int64_t size = (int64_t)a64_bits(word, 10, 12) << a64_bits(word, 22, 1) * 12;
	*addend = a64_bits(word, 30, 1) ? -size : size;
	return (word & 0xbf800000) == 0x91000000;
}

/* ldr and its kin, from a place relative to the instruction */
static inline bool a64_loads_literal(uint32_t word, uint64_t address, uint64_t *place)
{
	*place = address + (uint64_t)(a64_signed_bits(word, 5, 19) * A64_SIZE);
	return (word & 0x3b000000) == 0x18000000;
}
