/* Pairs the conflicting accesses to one cache line; see shared_lines.h. */
#pragma once

#include "count/shared_lines.h"

struct rival {
	struct contended_sum sum; /* with all its accesses */
	uint64_t last;		  /* the time of the last */
	const uint64_t *clock;	  /* of its segment */
	uint64_t allocations;	  /* of its block, and at least 1 */
	uint32_t lane_count;
	uint32_t lane;
	uint32_t segment;
	int64_t unpaired;
	int64_t offered; /* to the lane at hand */
};

/* Sorts and changes the list. Returns false if it gave up before it had tried all pairs. */
bool line_rivals_compare(GArray *rivals, contention_taker *take, void *context);
