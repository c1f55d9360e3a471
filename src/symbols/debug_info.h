/* Source lines and inlined calls from DWARF. Each part is parsed when an address first needs it. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/debug_file.h"
#include "symbols/source_frame.h"

struct debug_info;

/* NULL if the DWARF describes no code. The files need not stay open. */
struct debug_info *debug_info_from_files(const struct debug_files *files);

/* The same for one file. `search` and `root` lead to those that it refers to. */
struct debug_info *debug_info_new(struct image_file *file, const struct debug_search *search,
				  const char *root);
void debug_info_free(struct debug_info *info);

Dwarf *debug_info_dwarf(const struct debug_info *info);

/* The entry of the function whose code holds `address`. */
bool debug_info_function(struct debug_info *info, uint64_t address, Dwarf_Die *entry);

/*
 * Appends the source_frames of `address`, outermost first; none if DWARF does not cover it. Returns
 * an address up to which the following ones have the same frames.
 */
uint64_t debug_info_find(struct debug_info *info, uint64_t address, GArray *frames);

/* The same with the discriminators, if they are LLVM's. It keeps whole line tables in memory. */
void debug_info_find_discriminated(struct debug_info *info, uint64_t address, GArray *frames);

/* Sets the bounds of the part of a function that holds `address`, if there is one. */
void debug_info_bounds(struct debug_info *info, uint64_t address, uint64_t *start, uint64_t *end);

/* In bytes: all units that have code, and those of them that an address has fallen in. */
size_t debug_info_size(const struct debug_info *info);
size_t debug_info_parsed_size(const struct debug_info *info);

/* Whether some units have their entries in a .dwo or .dwp file. */
bool debug_info_is_split(const struct debug_info *info);
