/* Ranges of another process's addresses. An array of them may hold structs that begin with one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct target_range {
	uint64_t start;
	uint64_t end;
};

static inline bool target_range_holds(struct target_range range, uint64_t address)
{
	return range.start <= address && address < range.end;
}

/* Leaves out an empty range. */
void target_ranges_add(GArray *ranges, uint64_t start, uint64_t end);

/* Puts plain ranges in order and joins those that overlap, as the two below need. */
void target_ranges_merge(GArray *ranges);

/* The index of the first that ends after `address`, or the length. */
size_t target_ranges_first_after(const GArray *ranges, uint64_t address);

/* The element around `address`, or NULL. */
void *target_ranges_find(const GArray *ranges, uint64_t address);
