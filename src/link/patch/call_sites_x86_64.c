/* For a function that has no room for a jump, the calls to it are patched instead. */
#include <string.h>

#include "link/patch/patch_point.h"

#define MAX_CALL_SITES 1024
#define CALL 0xe8
#define JUMP 0xe9
#define SHORT_JUMP 0xeb

/* Returns whether these calls and jumps are all that leads to the function. */
static bool search_code(const uint8_t *code, size_t size, uint64_t address,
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

/*
 * Or the symbol that exports it. At a fixed address, any four bytes may do. In position-independent
 * code each pointer has a relocation, which holds the address in an aligned word.
 */
static bool holds_pointer(const struct image_file *file, const struct segment *segment,
			  const uint8_t *bytes, size_t size, uint64_t address)
{
	if (file->segments[0].address)
		return memmem(bytes, size, &address, sizeof(uint32_t));
	for (size_t at = -segment->address % sizeof(address); at + sizeof(address) <= size;
	     at += sizeof(address)) {
		if (!memcmp(bytes + at, &address, sizeof(address)))
			return true;
	}
	return false;
}

bool patch_points_at_calls(const struct image_file *file, uint64_t address,
			   struct patch_point point, GArray *points)
{
	point.moved_count = 0;
	point.resume = address;
	bool has_all = true;
	for (size_t i = 0; i < file->segment_count; i++) {
		const struct segment *segment = &file->segments[i];
		g_autoptr(GBytes) content =
			image_file_read_bytes(file, segment->address, segment->size);
		size_t size = 0;
		const uint8_t *bytes = content ? g_bytes_get_data(content, &size) : NULL;
		if (segment->executable)
			has_all &= search_code(bytes, size, segment->address, point, points);
		has_all &= bytes && !holds_pointer(file, segment, bytes, size, address);
	}
	return has_all;
}
