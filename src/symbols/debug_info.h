/* Source lines and inlined calls from DWARF. Each part is parsed when an address first needs it. */
#pragma once

#include "symbols/debug_file.h"
#include "symbols/source_frame.h"

struct debug_info;

/* NULL if the file has no DWARF. `search` and `root` lead to a file shared between packages. */
struct debug_info *debug_info_new(struct image_file *file, const struct debug_search *search,
				  const char *root);
void debug_info_free(struct debug_info *info);

/* Appends the source_frames of `address`, outermost first; none if DWARF does not cover it. */
void debug_info_find(struct debug_info *info, uint64_t address, GArray *frames);

/* The same with the discriminators, if they are LLVM's. It keeps whole line tables in memory. */
void debug_info_find_discriminated(struct debug_info *info, uint64_t address, GArray *frames);
