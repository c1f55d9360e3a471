#include "link/patch/code_search.h"

#include <string.h>

static bool find_from(struct code_search *search, size_t start)
{
	size_t size = 0;
	search->code = search->content ? g_bytes_get_data(search->content, &size) : NULL;
	const uint8_t *at = start < size ? memmem(search->code + start, size - start,
						  search->wanted, search->wanted_size)
					 : NULL;
	if (at)
		search->offset = at - search->code;
	return at;
}

bool code_search_next(struct code_search *search)
{
	for (size_t start = search->offset + 1; !find_from(search, start); start = 0) {
		g_clear_pointer(&search->content, g_bytes_unref);
		if (search->next_segment == search->file->segment_count)
			return false;
		const struct segment *segment = &search->file->segments[search->next_segment++];
		search->segment = segment;
		if (segment->executable)
			search->content = image_file_read_bytes(search->file, segment->address,
								segment->size);
	}
	return true;
}

void code_search_deinit(struct code_search *search)
{
	g_clear_pointer(&search->content, g_bytes_unref);
}
