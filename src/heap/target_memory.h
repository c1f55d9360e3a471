/* Another process's memory, through /proc: which pages it has touched, and what they hold. */
#pragma once

#include <sys/types.h>

#include "heap/target_range.h"

#define TARGET_PAGE_SIZE 4096

struct target_memory {
	pid_t pid;
	int page_map;
	int content;	  /* opened at the first read */
	GArray *readable; /* of struct target_range, by address; listed when first needed */
	struct page_cache *cache;
	struct memory_copy *copy; /* may be set, and is then owned and read first */
};

/* Fails if the process has gone, or may not be looked at. Needs a deinit either way. */
bool target_memory_init(struct target_memory *memory, pid_t pid);
void target_memory_deinit(struct target_memory *memory);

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

/* The words of the page around `address`, or NULL. Valid until the next call. */
const uint64_t *target_memory_page(struct target_memory *memory, uint64_t address);
