#include <string.h>

#include "link/patch/patch_point.h"

#define CALL 0xe8
#define JUMP 0xe9
#define SHORT_JUMP 0xeb

bool patch_points_search_code(const uint8_t *code, size_t size, uint64_t address,
			      struct patch_point point, GArray *points)
{
	bool has_all = true;
	size_t count = 0;
	for (size_t at = 0; at + PATCH_JUMP_SIZE <= size; at++) {
		int32_t distance;
		memcpy(&distance, code + at + 1, sizeof(distance));
		has_all &= code[at] != SHORT_JUMP ||
			   address + at + 2 + (int8_t)code[at + 1] != point.resume;
		if (address + at + PATCH_JUMP_SIZE + distance != point.resume)
			continue;
		/* The padding before a function often ends in four zeros. */
		if (!distance && code[at] != CALL && code[at] != JUMP)
			continue;
		if ((code[at] != CALL && code[at] != JUMP) || count++ == MAX_CALL_SITES) {
			has_all = false;
			continue;
		}
		point.caller = address + at;
		memcpy(point.overwritten, code + at, PATCH_JUMP_SIZE);
		g_array_append_val(points, point);
	}
	return has_all;
}
