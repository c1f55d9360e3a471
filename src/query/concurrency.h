/*
 * How many threads ran at once. Samples do not tell when exactly a thread ran, so this goes by the
 * CPU time in slices of ten periods: 1.3 slices' worth is two threads for 30% of it, and else one.
 */
#pragma once

#include "query/query.h"

#define CONCURRENCY_COLUMNS 60

struct concurrency {
	int64_t start;
	int64_t end;
	double mean;
	GArray *shares; /* of double: of the time in which 0, 1, 2 ... threads ran */
	double timeline[CONCURRENCY_COLUMNS]; /* the mean of each equal part of the time */
	uint32_t thread_count;		      /* that ran at all */
	int64_t cpu_time;
	int64_t alone_time;  /* of `cpu_time`, while no other thread ran */
	GArray *alone_costs; /* of struct stack_cost */
};

/* NULL unless the profile is of one run whose samples of CPU time have their own times,
 * and the query is of a range of time, and not of spans. */
struct concurrency *concurrency_new(const struct query *query);
void concurrency_free(struct concurrency *concurrency);
