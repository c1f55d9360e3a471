#include <string.h>

#include "link/patch/instruction_aarch64.h"

/* A jump from this near after the entry is taken for a loop of the function's own. */
#define LOOP_SIZE 4096

bool patch_points_search_code(const uint8_t *code, size_t size, uint64_t address,
			      struct patch_point point, GArray *points)
{
	size_t count = 0;
	uint64_t addresses[GENERAL_REGISTERS] = { 0 };
	bool has_all = true;
	for (size_t at = 0; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
		struct instruction instruction = instruction_in(code, at, address);
		instruction_track(instruction, addresses);
		has_all &= addresses[instruction_destination(instruction)] != point.resume;
		if (instruction.target != point.resume)
			continue;
		bool may_be_loop = instruction.address - point.resume < LOOP_SIZE;
		if (instruction.kind == INSTRUCTION_BRANCH && may_be_loop)
			continue;
		bool is_call = instruction.kind == INSTRUCTION_CALL ||
			       (instruction.kind == INSTRUCTION_JUMP && !may_be_loop);
		if (!is_call || ++count > MAX_CALL_SITES) {
			has_all = false;
			continue;
		}
		point.caller = instruction.address;
		memcpy(point.overwritten, &instruction.bits, PATCH_JUMP_SIZE);
		g_array_append_val(points, point);
	}
	return has_all;
}
