/*
 * Which parts of the threads cannot run at the same time, whatever the scheduler does: vector
 * clocks for the threads, and for the words of memory through which one lets another go on.
 *
 * The table of words is a cache. One that is dropped only makes threads seem less ordered, and
 * those that have ordered something before are dropped last.
 */
#pragma once

#include "injected/translator/sharing_layout.h"

struct vector_clock {
	uint64_t times[SHARING_MAX_LANES];
};

#define NO_LANE UINT32_MAX

/* Also in a child of fork(), which starts anew. */
void order_start(void);

uint32_t order_lane_count(void);

/*
 * For a thread that starts after `clock`, which gets the time at which the lane goes on. Sets
 * `*is_exact` to false if no lane was free that came wholly before. May return NO_LANE.
 */
uint32_t order_take_lane(struct vector_clock *clock, bool *is_exact);
void order_leave_lane(uint32_t lane, uint64_t time);

/* Whoever acquires the word from now on comes after `clock`. */
void order_release(uint64_t word, const struct vector_clock *clock, uint32_t lane);

/* The lane that released it last, or NO_LANE. */
uint32_t order_last_releaser(uint64_t word);

/* Raises `clock` to the word's, if that adds at least `least` accesses of other lanes than `lane`.
 */
bool order_acquire(uint64_t word, struct vector_clock *clock, uint32_t lane, uint64_t least);

/* A thread may reach a barrier again before another has left it, so its rounds are kept apart. */
uint32_t order_reach_barrier(uint64_t barrier, const struct vector_clock *clock, uint32_t lane);
bool order_leave_barrier(uint64_t barrier, uint32_t round, struct vector_clock *clock,
			 uint32_t lane);
