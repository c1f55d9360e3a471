/* Sums of each run's samples, by which two copies of a run can be compared. */
#pragma once

#include "profile/profile.h"

#define RUN_SUMS_THREAD_WORDS 16

struct run_sums {
	bool is_known; /* not if its samples have no thread, and lie among other such runs' */
	int64_t sample_count;
	int64_t first_time; /* microseconds since the epoch */
	int64_t last_time;
	uint64_t totals;  /* a hash of the total of each metric */
	uint64_t details; /* and one that also has the times, threads and functions */
	uint64_t threads[RUN_SUMS_THREAD_WORDS]; /* a bit for each id, modulo the bits there are */
};

/* By run. Entry 0 is for the samples whose run cannot be told. The caller frees it. */
struct run_sums *run_sums_compute(struct profile *profile);

/* Whether two parts of one run surely share no sample, by their times or their threads. */
bool run_sums_are_apart(const struct run_sums *a, const struct run_sums *b);
