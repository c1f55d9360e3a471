/* Ranges of another process's addresses. An array of them may hold structs that begin with one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#define TARGET_PAGE_SIZE ((uint64_t)getpagesize())
/* Memory is read in slices of the smallest page that any kernel has. */
#define TARGET_SLICE_SIZE 4096

struct target_range {
	uint64_t start;
	uint64_t end;
};

static inline bool target_range_holds(struct target_range range, uint64_t address)
{
	return range.start <= address && address < range.end;
}

static inline uint64_t target_page_start(uint64_t address)
{
	return address & -TARGET_PAGE_SIZE;
}

static inline uint64_t target_page_end(uint64_t address)
{
	return target_page_start(address + TARGET_PAGE_SIZE - 1);
}

static inline GArray *target_ranges_new(void)
{
	return g_array_new(false, false, sizeof(struct target_range));
}

static inline struct target_range target_ranges_at(const GArray *ranges, size_t index)
{
	return g_array_index(ranges, struct target_range, index);
}

/* Leaves out an empty range. */
void target_ranges_add(GArray *ranges, uint64_t start, uint64_t end);

/* The same, but joins it to the last if they touch. It must not start below that. */
void target_ranges_append(GArray *ranges, struct target_range range);

/* Puts plain ranges in order and joins those that overlap, as those below need. */
void target_ranges_merge(GArray *ranges);

/* The index of the first that ends after `address`, or the length. */
size_t target_ranges_first_after(const GArray *ranges, uint64_t address);

/* The element around `address`, or NULL. */
void *target_ranges_find(const GArray *ranges, uint64_t address);

/* Also lowers `*until` to where the answer may change. */
bool target_ranges_hold(const GArray *ranges, uint64_t address, uint64_t *until);

bool target_ranges_overlap(const GArray *ranges, struct target_range range);
int64_t target_ranges_size(const GArray *ranges);
