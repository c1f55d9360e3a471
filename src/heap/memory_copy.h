/* Pages of another process, copied while it stands still so that it can run on during a search. */
#pragma once

#include "heap/target_memory.h"

/*
 * Copies the touched pages of `ranges`, which are whole pages and in order. NULL if they would take
 * too much of the memory that is left.
 */
struct memory_copy *memory_copy_new(struct target_memory *memory, const GArray *ranges);
void memory_copy_free(struct memory_copy *copy);

/* The words of the page around `address`, or NULL. */
const uint64_t *memory_copy_page(struct memory_copy *copy, uint64_t address);

/* Visits the copied parts of `range`, page by page. Returns whether there were any. */
bool memory_copy_visit(const struct memory_copy *copy, struct target_range range,
		       target_range_visitor *visit, void *context);
