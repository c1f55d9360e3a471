/* As much of an instruction as it takes to follow code, and to move an instruction elsewhere. */
#pragma once

#include "link/patch/patch_code.h"

#define INSTRUCTION_SIZE 4
#define GENERAL_REGISTERS 32 /* the last is the stack pointer, or zero */

#define INSTRUCTION_SIGN_WITH_A 0xd503233f /* paciasp */
#define INSTRUCTION_SIGN_WITH_B 0xd503237f
#define INSTRUCTION_CHECKS_SIGNATURE 0x80 /* turns those into autiasp and autibsp */

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_ADDRESS, /* adr or adrp */
	INSTRUCTION_LITERAL, /* loads from near itself */
	INSTRUCTION_BRANCH,  /* on a condition */
	INSTRUCTION_JUMP,
	INSTRUCTION_CALL,
	INSTRUCTION_RETURN,
	INSTRUCTION_TRAP, /* a system call, a breakpoint, or an undefined one */
};

struct instruction {
	uint64_t address;
	uint32_t bits;
	enum instruction_kind kind;
	uint64_t target; /* the address that it holds, or 0 */
};

struct instruction instruction_decode(uint32_t bits, uint64_t address);

/* The one at `offset` in code that lies at `address`. */
static inline struct instruction instruction_in(const uint8_t *code, size_t offset,
						uint64_t address)
{
	uint32_t bits;
	__builtin_memcpy(&bits, code + offset, sizeof(bits));
	return instruction_decode(bits, address + offset);
}

static inline unsigned instruction_destination(struct instruction instruction)
{
	return instruction.bits & 31;
}

static inline unsigned instruction_base(struct instruction instruction)
{
	return instruction.bits >> 5 & 31;
}

static inline bool instruction_is_landing_pad(struct instruction instruction)
{
	return (instruction.bits & 0xffffff3f) == 0xd503241f; /* bti */
}

/* Whether the one after it is reached only by a jump. */
static inline bool instruction_ends_flow(struct instruction instruction)
{
	return instruction.kind == INSTRUCTION_JUMP || instruction.kind == INSTRUCTION_RETURN;
}

/* The register that it copies, or -1. */
int instruction_copied_register(struct instruction instruction);

/* A bit for each general register that it may change. */
uint32_t instruction_changed_registers(struct instruction instruction);

/* Follows the addresses that adr, adrp and add leave in registers. 0 is unknown. */
void instruction_track(struct instruction instruction, uint64_t addresses[GENERAL_REGISTERS]);

/* Whether it can be moved without a register to spare. At a function's entry there are two. */
bool instruction_can_move(struct instruction instruction, bool is_at_entry);

/* Puts it into `point` as the one instruction that the jump replaces. */
void instruction_displace(struct instruction instruction, struct patch_point *point);
