/*
 * One thread's waits, from nothing but looks at it.
 *
 * From one look that finds the thread blocked to the next such, its time off the CPU is exactly the
 * time that passed less its CPU time. A wait is known to have lasted from the first look that found
 * it to the last, and weighs half of the intervals on both sides of those.
 */
#pragma once

#include "record/wait_looks.h"

struct polled_thread {
	struct watched_thread watched;
	struct wait_shares shares;
	struct look previous;
	int64_t stored_at;

	bool is_waiting;
	struct seen_wait wait;
	int64_t waits_since;

	/* Since the last look that found it blocked, or since its birth. */
	bool has_anchor;
	struct look anchor;
	int64_t estimate; /* what has been added to the shares for that time */
	int64_t room;	  /* the most that the wait at the anchor can have taken of it */
	int64_t longest_interval;
};

/* Its time counts from `origin`, which has a time and the counts of then; or if NULL, from now. */
void polled_thread_begin(struct polled_thread *thread, const struct look *first,
			 const struct look *origin);

/* The origin of a thread that did not exist yet at `time`. */
struct look polled_thread_guess_birth(const struct look *first, int64_t time);

/* `period` is the mean time between the looks at it. */
void polled_thread_apply(struct polled_thread *thread, const struct look *look, int64_t period);

/* Enters its waits up to the last look into the profile. */
void polled_thread_store(struct polled_thread *thread, bool is_last);
