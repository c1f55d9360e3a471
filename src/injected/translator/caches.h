/*
 * A thread's simulated caches, with true LRU. A first-level cache keeps each of its lines in a
 * large table, at the slot that the address gives, with the time of its last use. So translated
 * code finds a hit with one comparison and notes it with one store, and only a miss looks at a set.
 *
 * Lines that want one slot are of one set, and the newest has it. So it is the last of them to
 * leave the cache, and a line whose slot is empty is certainly not there.
 *
 * model_routines_x86_64.S does the same as caches_access() for most misses of a usual cache.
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
	struct cache_slot **slots_of_ways;
	bool is_usual; /* it has 8 ways, and both levels have lines of 64 bytes */
};

struct caches {
	struct first_level first[CACHE_LL];
	struct cache_shape last;
	/* The numbers of each set's lines, from the last used. Most hits need only that one. */
	uint64_t *newest_lines;
	uint64_t *older_lines; /* each set has a word to spare, which keeps it aligned */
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

uint32_t caches_set_count(enum cache_level level);

/* The memory below `end` is zeroed. */
void caches_init(struct caches *caches, char *end);

/* An access across lines touches each, and misses once. Raises the clock. */
enum cache_outcome caches_access(struct caches *caches, enum cache_level level, uint64_t address,
				 unsigned size, uint64_t *clock);
