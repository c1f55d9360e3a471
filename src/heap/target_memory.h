/* Another process's memory, through /proc: which pages it has touched, and what they hold. */
#pragma once

#include <sys/types.h>

#include "heap/target_range.h"

/* Bits of a page's state. */
#define PAGES_PRESENT (UINT64_C(1) << 63)
#define PAGES_SWAPPED (UINT64_C(1) << 62)
#define PAGES_EXCLUSIVE (UINT64_C(1) << 56) /* present, and mapped nowhere else */
#define PAGES_TOUCHED (PAGES_PRESENT | PAGES_SWAPPED)

struct target_memory {
	pid_t pid;
	int page_map;
	int content;	  /* opened at the first read */
	GArray *readable; /* of struct target_range, by address; listed when first needed */
	struct slice_cache *cache;
	struct memory_copy *copy; /* may be set, and is then owned and read first */
};

/* Fails if the process has gone, or may not be looked at. Needs a deinit either way. */
bool target_memory_init(struct target_memory *memory, pid_t pid);
void target_memory_deinit(struct target_memory *memory);

/* A process that is taking its memory apart shows every page as untouched, so ask this afterwards.
 */
bool target_memory_is_still_there(const struct target_memory *memory);

/* The states of `count` pages from `address` on. Returns how many could be read. */
size_t target_memory_page_states(const struct target_memory *memory, uint64_t address,
				 uint64_t *states, size_t count);

/* Appends to `ranges` the parts of `range` whose pages have any bit of `states`. */
void target_memory_list_pages(const struct target_memory *memory, struct target_range range,
			      uint64_t states, GArray *ranges);

/* Copies whole slices. Fails unless all can be read. */
bool target_memory_read(struct target_memory *memory, uint64_t address, void *slices, size_t size);

typedef void target_range_visitor(void *context, struct target_range part);

/* Visits the parts of `range` whose pages are in memory or in swap. */
void target_memory_visit_touched(struct target_memory *memory, struct target_range range,
				 target_range_visitor *visit, void *context);

/* The anonymous memory, resident or swapped out, of stacks and the agent. Fails if it has gone. */
bool target_memory_count_stacks_and_tables(pid_t pid, int64_t *bytes);

/* The size of the heap that brk() grows. */
int64_t target_memory_brk_size(pid_t pid);

/* How many bytes of `range` are in memory or in swap. */
int64_t target_memory_count_touched(struct target_memory *memory, struct target_range range);

/* The words of the slice around `address`, or NULL. Valid until the next call. */
const uint64_t *target_memory_slice(struct target_memory *memory, uint64_t address);
