/* As much of an instruction as it takes to move it elsewhere. */
#pragma once

#include <Zydis/Zydis.h>

#include "link/patch/patch_code.h"

struct instruction {
	struct moved_instruction raw;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint64_t target; /* of a direct jump or call, or 0 */
};

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address,
			struct instruction *instruction);

/* Whether the one after it is reached only by a jump. */
bool instruction_ends_flow(const struct instruction *instruction);

bool instruction_can_move(const struct instruction *instruction);

#define GENERAL_REGISTERS 16
#define VALUE_UNKNOWN (-2)

/* Follows copies between registers, and constants below PATCH_SYSTEM_CALLS. */
void instruction_track(const struct instruction *instruction, int values[GENERAL_REGISTERS]);
