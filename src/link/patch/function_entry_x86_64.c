/* Which instructions a jump at the start of a function displaces, and whether that is safe. */
#include <string.h>

#include "link/patch/instruction_x86_64.h"

static const enum code_register argument_registers[THUNK_ARGUMENTS] = { CODE_RDI, CODE_RSI,
									CODE_RDX, CODE_RCX,
									CODE_R8 };

static bool move_shape(struct allocator_shape *shape, const int values[GENERAL_REGISTERS])
{
	int origins[THUNK_ARGUMENTS];
	for (size_t i = 0; i < THUNK_ARGUMENTS; i++)
		origins[i] = values[argument_registers[i]] - PATCH_SYSTEM_CALLS;
	return patch_point_move_shape(shape, origins);
}

uint64_t patch_point_follow_thunk(const struct image_file *file, uint64_t address,
				  struct allocator_shape *shape)
{
	int values[GENERAL_REGISTERS] = { 0 };
	for (size_t i = 0; i < G_N_ELEMENTS(argument_registers); i++)
		values[argument_registers[i]] = PATCH_SYSTEM_CALLS + (int)i + 1;
	uint8_t bytes[MAX_ENTRY_SIZE];
	size_t size = image_file_read(file, address, bytes, sizeof(bytes));
	struct instruction instruction;
	for (size_t at = 0; instruction_decode(bytes + at, size - at, address + at, &instruction);
	     at += instruction.raw.length) {
		ZydisMnemonic name = instruction.decoded.mnemonic;
		if (name == ZYDIS_MNEMONIC_JMP)
			return instruction.target && move_shape(shape, values) ? instruction.target
									       : 0;
		if (name != ZYDIS_MNEMONIC_ENDBR64 && name != ZYDIS_MNEMONIC_MOV &&
		    name != ZYDIS_MNEMONIC_LEA && name != ZYDIS_MNEMONIC_XOR)
			return 0;
		instruction_track(&instruction, values);
	}
	return 0;
}

static bool is_padding(const struct instruction *instruction)
{
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
	       instruction->decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
}

static const char *take_entry(const uint8_t *bytes, size_t size, uint64_t address,
			      struct patch_point *point)
{
	struct instruction instruction;
	bool has_ended = false;
	for (size_t at = 0; at < PATCH_JUMP_SIZE; at += instruction.raw.length) {
		if (!instruction_decode(bytes + at, size - at, address + at, &instruction))
			return "its code cannot be read";
		if (has_ended && !is_padding(&instruction))
			return "it is too short";
		if (has_ended)
			continue;
		point->resume = address + at + instruction.raw.length;
		/* A thread may be inside such a call, and would return into the jump. */
		bool returns_inside = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL &&
				      point->resume < address + PATCH_JUMP_SIZE;
		if (!instruction_can_move(&instruction) || returns_inside)
			return "its first instructions cannot be moved";
		point->moved[point->moved_count++] = instruction.raw;
		has_ended = instruction_ends_flow(&instruction);
	}
	return NULL;
}

static bool jumps_into_entry(const uint8_t *bytes, size_t size, uint64_t address)
{
	struct instruction instruction;
	for (size_t at = 0; at < size;) {
		bool is_known =
			instruction_decode(bytes + at, size - at, address + at, &instruction);
		if (is_known && instruction.target - address - 1 < PATCH_JUMP_SIZE - 1)
			return true;
		at += is_known ? instruction.raw.length : 1;
	}
	return false;
}

const char *patch_point_take_entry(const uint8_t *bytes, size_t size, size_t own_size,
				   uint64_t address, struct patch_point *point)
{
	const char *obstacle = take_entry(bytes, size, address, point);
	if (obstacle)
		return obstacle;
	memcpy(point->overwritten, bytes, PATCH_JUMP_SIZE);
	return jumps_into_entry(bytes, own_size, address) ? "it jumps back into its first bytes"
							  : NULL;
}
