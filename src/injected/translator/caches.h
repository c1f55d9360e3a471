/*
 * A thread's simulated caches, with true LRU. A first-level cache keeps each of its lines in a
 * large table, at the slot that the address gives, with the time of its last use. So translated
 * code finds a hit with one comparison and notes it with one store, and only a miss looks at a set.
 */
#pragma once

#include <stddef.h>

#include "injected/translator/settings.h"

struct cache_slot {
	uint64_t line; /* its address, or 0 */
	uint64_t used_at;
};

struct cache_shape {
	uint32_t ways;
	uint32_t line_shift;
	uint32_t set_mask;
};

struct first_level {
	struct cache_shape shape;
	uint32_t slot_mask;
	/* Below the table each way has a spare slot, for a line that loses its own to another. */
	struct cache_slot *table;
	int32_t *slots_of_ways;
};

struct caches {
	struct first_level first[CACHE_LL];
	struct cache_shape last;
	uint64_t *last_lines; /* of each set, from the last used */
};

enum cache_outcome {
	CACHE_HIT,
	CACHE_FIRST_LEVEL_MISS,
	CACHE_LAST_LEVEL_MISS,
};

/* The memory of the caches ends with the table of D1, where a thread's area starts. */
size_t caches_memory_size(void);

/* A table's offset from that end, and its number of slots. */
int32_t caches_table_place(enum cache_level level);
uint32_t caches_slot_count(enum cache_level level);

/* The memory below `end` is zeroed. */
void caches_init(struct caches *caches, char *end);

/* An access across lines touches each, and misses once. Raises the clock. */
enum cache_outcome caches_access(struct caches *caches, enum cache_level level, uint64_t address,
				 unsigned size, uint64_t *clock);
