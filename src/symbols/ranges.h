/* A sorted array of address ranges, each with a value: symbols, FDEs or DWARF entries. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct range {
	uint64_t start;
	uint64_t end;
	uint64_t value;
};

static inline GArray *ranges_new(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct range));
}

static inline struct range *ranges_at(const GArray *ranges, size_t position)
{
	return &g_array_index(ranges, struct range, position);
}

void ranges_add(GArray *ranges, uint64_t start, uint64_t end, uint64_t value);

/* Sorts by start. Ranges with the same start keep their order. */
void ranges_sort(GArray *ranges);

/* The number of ranges that start at or before `address`. */
size_t ranges_count_up_to(const GArray *ranges, uint64_t address);

/* The latest-starting range that holds `address`, or NULL. Ranges may nest a little. */
const struct range *ranges_find(const GArray *ranges, uint64_t address);
