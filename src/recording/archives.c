#include "recording/archives.h"

#include "symbols/image_copy.h"

/* A member can be mapped only if it starts on a page. */
#define ALIGNMENT 4096
/* From an image's start to its code, which follows its symbols and, with lld, its constants. */
#define MAX_DISTANCE (256 << 20)

uint64_t archive_find_member(struct archive_search *search, int fd, uint64_t offset)
{
	offset &= -ALIGNMENT;
	uint64_t lowest = offset - MIN(offset, MAX_DISTANCE), start = offset;
	bool is_empty = true;
	for (; start && start >= lowest; start -= ALIGNMENT) {
		if (search->empty_start <= start && start < search->empty_end) {
			start = search->empty_start;
			continue;
		}
		struct image_extent extent = image_copy_measure(
			(struct image_source){ .fd = fd, .start = start }, offset - start);
		if (extent.has_code_there)
			return start;
		is_empty &= !extent.loaded_size;
	}
	if (is_empty && offset)
		*search = (struct archive_search){ .empty_start = start + ALIGNMENT,
						   .empty_end = offset + ALIGNMENT };
	return 0;
}
