/* Pages of another process, copied while it stands still so that it can run on during a search. */
#pragma once

#include "heap/target_memory.h"

/* Gets room for `expected_size` ready, which takes longer than copying does. */
struct memory_copy *memory_copy_new(size_t expected_size);
void memory_copy_free(struct memory_copy *copy);

/*
 * Copies the touched pages of `ranges`, which are whole pages and in order. Fails if they would
 * take too much of the memory that is left.
 */
bool memory_copy_fill(struct memory_copy *copy, struct target_memory *memory, const GArray *ranges);

/* The words of the slice around `address`, or NULL. */
const uint64_t *memory_copy_slice(struct memory_copy *copy, uint64_t address);

/* Visits the copied parts of `range`, page by page. Returns whether there were any. */
bool memory_copy_visit(const struct memory_copy *copy, struct target_range range,
		       target_range_visitor *visit, void *context);
