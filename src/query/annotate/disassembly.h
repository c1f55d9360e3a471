/* Machine code as instructions: their bounds, where control goes from each, and their text. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Of x86-64. AArch64 has only one. */
enum assembly_syntax {
	SYNTAX_ATT,
	SYNTAX_INTEL,
};

enum instruction_flow {
	FLOW_NEXT,
	FLOW_PADDING, /* does nothing */
	FLOW_CALL,
	FLOW_BRANCH, /* to the target or to the next */
	FLOW_JUMP,
	FLOW_STOP, /* a return, a trap, or bytes that are no instruction */
};

struct instruction {
	uint64_t address;
	uint64_t target; /* of a direct call, branch or jump; otherwise 0 */
	uint32_t loop;	 /* the innermost that holds it; see loops.h */
	uint8_t size;
	uint8_t flow;
	bool repeats; /* so a count has it once for each round */
};

/* Whether code for an ELF file's machine can be decoded. The others take only such a machine. */
bool disassembly_knows(uint32_t machine);

/* disassembly_format() needs this first, since it may use a library that is loaded on demand. */
bool disassembly_load(uint32_t machine, GError **error);

/* An array of struct instruction that covers all of `code`, which lies at `address`. */
GArray *disassembly_decode(uint32_t machine, GBytes *code, uint64_t address);

/* The index of the instruction that holds `address`, or -1. */
gssize disassembly_find(const GArray *instructions, uint64_t address);

/* `bytes` are the instruction's. Sets `*operand` to the address that it refers to, or to 0. */
char *disassembly_format(uint32_t machine, const struct instruction *instruction,
			 const uint8_t *bytes, enum assembly_syntax syntax, uint64_t *operand);
