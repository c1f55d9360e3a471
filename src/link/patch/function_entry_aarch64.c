/*
 * The jump replaces one instruction, so no thread can be in the middle of it. A landing pad for
 * indirect calls must stay, and so must the signing of the return address, which serves as one. The
 * jump then comes second.
 */
#include "link/patch/instruction_aarch64.h"

uint64_t patch_point_follow_thunk(const struct image_file *file, uint64_t address,
				  struct allocator_shape *shape)
{
	int origins[GENERAL_REGISTERS] = { 0 };
	for (int i = 0; i < THUNK_ARGUMENTS; i++)
		origins[i] = i + 1;
	uint8_t bytes[MAX_ENTRY_SIZE];
	size_t size = image_file_read(file, address, bytes, sizeof(bytes));
	for (size_t at = 0; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
		struct instruction instruction = instruction_in(bytes, at, address);
		if (instruction.kind == INSTRUCTION_JUMP)
			return instruction.target && patch_point_move_shape(shape, origins)
				       ? instruction.target
				       : 0;
		int source = instruction_copied_register(instruction);
		bool has_immediate = (instruction.bits & 0x1c000000) == 0x10000000;
		if (source >= 0 || has_immediate)
			origins[instruction_destination(instruction)] =
				source >= 0 ? origins[source] : 0;
		else if (!instruction_is_landing_pad(instruction))
			return 0;
	}
	return 0;
}

/* Each round of such a loop would pass the hook again, and take more of the stack. */
static bool jumps_to(const uint8_t *bytes, size_t size, uint64_t address, uint64_t site)
{
	for (size_t at = 0; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
		struct instruction instruction = instruction_in(bytes, at, address);
		if (instruction.target == site && (instruction.kind == INSTRUCTION_BRANCH ||
						   instruction.kind == INSTRUCTION_JUMP))
			return true;
	}
	return false;
}

const char *patch_point_take_entry(const uint8_t *bytes, size_t size, size_t own_size,
				   uint64_t address, struct patch_point *point)
{
	size_t at = 0;
	point->signing = 0;
	if (size < 2L * INSTRUCTION_SIZE || address % INSTRUCTION_SIZE)
		return "its code cannot be read";
	struct instruction first = instruction_in(bytes, 0, address);
	if (first.bits == INSTRUCTION_SIGN_WITH_A || first.bits == INSTRUCTION_SIGN_WITH_B)
		point->signing = first.bits;
	if (point->signing || instruction_is_landing_pad(first))
		at += INSTRUCTION_SIZE;
	struct instruction displaced = instruction_in(bytes, at, address);
	if (!instruction_can_move(displaced, true))
		return "its first instructions cannot be moved";
	instruction_displace(displaced, point);
	return jumps_to(bytes, own_size, address, displaced.address)
		       ? "it jumps back into its first bytes"
		       : NULL;
}
