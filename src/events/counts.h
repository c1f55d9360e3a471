/* What `tally stat` has counted: a value of each event, in all or for each thread or CPU. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define COUNTS_MAX_EVENTS 16

enum counts_grouping {
	COUNTS_IN_ALL,
	COUNTS_BY_THREAD,
	COUNTS_BY_CPU,
};

struct counts_row {
	uint32_t key; /* the thread's id, the CPU, or 0 */
	uint32_t pid;
	char name[16];
	double values[COUNTS_MAX_EVENTS];
	double deviations[COUNTS_MAX_EVENTS]; /* among repeated runs */
};

/* It holds no pointer, so that it can pass between processes. */
struct counts {
	int64_t elapsed; /* nanoseconds, as are all times */
	double elapsed_deviation;
	uint32_t runs;
	/* Of each event. Where it ran for less time than it was enabled, its values are too low. */
	double enabled[COUNTS_MAX_EVENTS];
	double running[COUNTS_MAX_EVENTS];
	size_t row_count;
	struct counts_row rows[];
};

static inline size_t counts_size(size_t row_count)
{
	return sizeof(struct counts) + row_count * sizeof(struct counts_row);
}

/* The share of its time that an event had a counter. */
double counts_coverage(const struct counts *counts, size_t event);

/* What has come since `earlier`, whose rows are the first of `now` and which may be NULL; scaled
 * up. */
struct counts *counts_since(const struct counts *now, const struct counts *earlier);

/* The means and standard deviations of runs that have the same rows. */
struct counts *counts_average(const GPtrArray *runs);
