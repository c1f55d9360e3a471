/*
 * Source lines and inlined calls of a file, from the user's cache where that has them, and else
 * from its DWARF, which is not opened before that.
 *
 * Most of DWARF's cost is in opening it, and each run samples some code that none did before. So a
 * miss stores the whole file if that is not too large and likely to be seen again, and else the
 * whole function.
 */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/source_frame.h"

struct source_map;

/*
 * NULL if the file has no DWARF. `image` is the code that it describes, and may be `file` itself.
 * `search` and `root` lead to further files that the DWARF refers to.
 */
struct source_map *source_map_new(struct image_file *file, const struct image_file *image,
				  const struct debug_search *search, const char *root);
void source_map_free(struct source_map *map);

/* As debug_info_find(), but without discriminators. The text lasts as long as the map. */
uint64_t source_map_find(struct source_map *map, uint64_t address, GArray *frames);
