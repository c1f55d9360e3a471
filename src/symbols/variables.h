/* The global variables of one ELF file, by address. */
#pragma once

#include "symbols/debug_file.h"

struct variables;

/* Reads no symbol yet. `search` must outlast the result; for `root`, see debug_file.h. */
struct variables *variables_new(struct image_file *file, const struct debug_search *search,
				const char *root);
void variables_free(struct variables *variables);

/* Whether the address lies in the image. */
bool variables_may_hold(const struct variables *variables, uint64_t address);

/* The name of the one around `address`, which the caller frees, and its bounds. Or only NULL. */
char *variables_find(struct variables *variables, uint64_t address, uint64_t *start,
		     uint64_t *size);

/*
 * "NAME", or "NAME+0xOFFSET" in a variable of over `small_size` bytes. NULL if no variable lies
 * there. The caller frees it.
 */
char *variables_name(struct variables *variables, uint64_t address, uint64_t small_size);
