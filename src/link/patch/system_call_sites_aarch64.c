/*
 * Finds system calls in code that may have neither symbols nor unwind tables. The patch replaces
 * the instruction before the call, so a call that blocks is still made in its own place, where it
 * can be unwound. A path that does not pass that instruction only misses the hook.
 */
#include "link/patch/code_search.h"
#include "link/patch/instruction_aarch64.h"

#define MAX_DISTANCE 128
#define ANY_NUMBER (-1)
#define NO_NUMBER (-2)

/* The number only chooses the places, since the stub looks at the real one. */
static int find_number(const struct code_parts *part, size_t call)
{
	for (size_t at = call; at && call - at < MAX_DISTANCE;) {
		at -= INSTRUCTION_SIZE;
		struct instruction instruction = instruction_in(part->code, at, part->address);
		if (instruction_ends_flow(instruction))
			break;
		if (!(instruction_changed_registers(instruction) >> CODE_NUMBER & 1))
			continue;
		if ((instruction.bits & 0x7fe00000) == 0x52800000) /* movz */
			return (int)(instruction.bits >> 5 & 0xffff);
		if (instruction_copied_register(instruction) >= 0)
			return ANY_NUMBER;
		break;
	}
	/* With nothing to show for it, this may be a constant that only looks like a call. */
	return part->may_be_data ? NO_NUMBER : ANY_NUMBER;
}

void patch_points_at_system_calls(const struct image_file *file, GArray *points)
{
	SCOPED(code_parts) part = { .file = file };
	while (code_parts_next(&part)) {
		for (size_t at = INSTRUCTION_SIZE; at + INSTRUCTION_SIZE <= part.size;
		     at += INSTRUCTION_SIZE) {
			if (!code_is_system_call(part.code + at))
				continue;
			struct instruction before =
				instruction_in(part.code, at - INSTRUCTION_SIZE, part.address);
			struct patch_point point = { .number = find_number(&part, at) };
			if (point.number == NO_NUMBER || instruction_ends_flow(before) ||
			    before.kind == INSTRUCTION_CALL || !instruction_can_move(before, false))
				continue;
			instruction_displace(before, &point);
			g_array_append_val(points, point);
		}
	}
}
