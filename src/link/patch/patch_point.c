#include "link/patch/patch_point.h"

#include <string.h>

#include "link/patch/code_search.h"

#define UNKNOWN_FUNCTION_SIZE 4096
#define MAX_FUNCTION_SIZE (256 << 10)

const char *patch_point_at_function(const struct image_file *file, uint64_t address, uint64_t size,
				    struct patch_point *point)
{
	const struct segment *segment = image_file_segment(file, address);
	if (!segment || !segment->executable)
		return "there is no code at its address";
	size = MIN(size ?: UNKNOWN_FUNCTION_SIZE, MAX_FUNCTION_SIZE);
	g_autofree uint8_t *bytes = g_malloc(size + MAX_ENTRY_SIZE);
	size_t known = image_file_read(file, address, bytes, size + MAX_ENTRY_SIZE);
	point->moved_count = 0;
	return patch_point_take_entry(bytes, known, MIN(size, known), address, point);
}

static bool move_position(uint8_t *position, const int origins[THUNK_ARGUMENTS])
{
	for (size_t i = 0; *position && i < THUNK_ARGUMENTS; i++) {
		if (origins[i] == *position) {
			*position = i + 1;
			return true;
		}
	}
	return !*position;
}

bool patch_point_move_shape(struct allocator_shape *shape, const int origins[THUNK_ARGUMENTS])
{
	struct allocator_shape moved = *shape;
	if (!move_position(&moved.size, origins) || !move_position(&moved.count, origins) ||
	    !move_position(&moved.block, origins) || !move_position(&moved.result, origins))
		return false;
	*shape = moved;
	return true;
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
	SCOPED(code_parts) part = { .file = file };
	while (code_parts_next(&part))
		has_all &=
			patch_points_search_code(part.code, part.size, part.address, point, points);
	for (size_t i = 0; has_all && i < file->segment_count; i++) {
		const struct segment *segment = &file->segments[i];
		g_autoptr(GBytes) content =
			image_file_read_bytes(file, segment->address, segment->size);
		size_t size = 0;
		const uint8_t *bytes = content ? g_bytes_get_data(content, &size) : NULL;
		has_all = bytes && !holds_pointer(file, segment, bytes, size, address);
	}
	return has_all;
}
