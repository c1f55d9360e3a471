/* The ends of a query's time range: times since the start of the run, marks, or moments on the
 * calendar. In a continuous recording they are always the last. */
#pragma once

#include "profile/profile.h"

/* All zero is an open end. */
struct moment {
	const char *text; /* as typed: a mark's name or number, or a time */
	bool is_time;	  /* the text reads as a time, which is then in `time` */
	bool inclusive;	  /* what happened at that very time comes before the moment */
	int64_t time;	  /* microseconds */
};

/*
 * Sets `bound` to the first microsecond after the moment, and `mark` to its mark if it is one.
 * What happened at a mark's time comes before the mark. `kept_threads`, which may be NULL, chooses
 * among processes that set marks of the same name.
 */
bool moment_resolve(const struct moment *moment, const struct profile *profile,
		    const bool *kept_threads, int64_t *bound, uint32_t *mark, GError **error);
