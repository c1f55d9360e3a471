/*
 * Decides which copies of one run a store counts. A run may arrive whole, unfinished or narrowed,
 * often and in any order. The copies are ranked, and each counts unless it may share a cost with a
 * better one that does. A rank depends on the copy alone, so pushers that meet decide alike.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum copy_state {
	COPY_WHOLE, /* as far as it tells: an earlier release did not mark what it narrowed */
	COPY_UNFINISHED,
	COPY_NARROWED,
	COPY_STATE_COUNT
};

/* As they are stored. */
extern const char *const copy_state_names[COPY_STATE_COUNT];

/* What a copy holds. Start with COPY_NO_COSTS. Times are microseconds since the epoch. */
struct copy_costs {
	uint64_t weight;    /* of the metrics that add up */
	uint64_t sum_count; /* fewer after regrouping */
	int64_t first;	    /* the times at which its costs lie; a peak lies in all of the run */
	int64_t last;
	int64_t last_sample;
};

#define COPY_NO_COSTS ((struct copy_costs){ .first = INT64_MAX })

struct copy {
	uint64_t origin; /* the id of its struct summed_run */
	uint64_t key;
	uint32_t run; /* in the profile that is being pushed: this one, or one of the same origin */
	bool is_stored;
	bool is_unmarked; /* stored by an earlier release, without its state and its gaps */
	bool is_import;	  /* known by its content, so all its copies are equal */
	bool is_from_daemon;
	bool has_waits; /* they last, so their times do not show what overlaps */
	enum copy_state state;
	int64_t end; /* of the run, as far as it knows */
	struct copy_costs costs;
	/* The decision. */
	bool counts;
	bool is_covered; /* it does not count, and one that does has all its costs */
};

/* The same for equal copies. Those of one origin land on one shard, so one insert swaps them. */
uint64_t copy_key(uint64_t origin, uint64_t digest, enum copy_state state);

/* Reorders the array of struct copy. */
void copies_decide(GArray *copies);

static inline struct copy *copies_at(const GArray *copies, size_t index)
{
	return &g_array_index(copies, struct copy, index);
}
