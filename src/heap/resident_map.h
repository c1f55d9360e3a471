/*
 * The first half of explaining a process's resident memory: gives each page to a part by the
 * mapping that it lies in. All of the allocator's pages count as kept, until resident_blocks.h
 * takes the live blocks out.
 */
#pragma once

#include "heap/older_memory.h"
#include "profile/resident.h"

/* Whole pages that are in memory. */
struct resident_run {
	uint64_t start;
	uint64_t end;
	enum resident_part part;
};

struct resident_map {
	int64_t bytes[RESIDENT_FIGURE_COUNT];
	GArray *runs; /* by address, wherever there may be blocks */
};

/* What is known of the process besides its table of blocks. */
struct resident_evidence {
	const struct older_memory *older;
	const GArray *own_mappings; /* the ranges that the program mapped itself */
	bool has_unseen_blocks;	    /* so that none of its memory is known to be free */
};

/* Fails if the mappings cannot be read. Needs a deinit either way. */
bool resident_map_init(struct resident_map *map, struct block_reader *reader,
		       const struct resident_evidence *evidence);
void resident_map_deinit(struct resident_map *map);
