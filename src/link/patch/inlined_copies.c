#include "link/patch/inlined_copies.h"

#define MAX_INLINED_SIZE 1024

bool inlined_copies_is_in_any(const GArray *bodies, uint64_t address)
{
	for (size_t i = 0; i < bodies->len; i++) {
		const struct link_range *body = &g_array_index(bodies, struct link_range, i);
		if (body->start <= address && address < body->end)
			return true;
	}
	return false;
}

bool inlined_copies_exist(const struct image_file *file, struct link_range function,
			  const GArray *bodies)
{
	uint8_t code[MAX_INLINED_SIZE];
	size_t size = function.end - function.start;
	struct variable_update update = { 0 };
	if (size > sizeof(code) || image_file_read(file, function.start, code, size) != size ||
	    !inlined_copies_find_update(code, function, &update))
		return false;
	SCOPED(code_parts) part = { .file = file };
	while (code_parts_next(&part)) {
		if (inlined_copies_search(&part, update, bodies))
			return true;
	}
	return false;
}
