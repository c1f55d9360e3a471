/* IgProf's counters, and the metrics that each stands for. */
#pragma once

#include "query/query.h"

#define IGPROF_TICKS "PERF_TICKS"

/* A counter is a (count, value, peak) on each stack. Its parts are named here as metrics. */
struct igprof_counter {
	const char *name;
	const char *value; /* a metric in nanoseconds is turned into ticks */
	const char *count; /* or NULL for the value */
	const char *peak;  /* or NULL for the value */
	const char *added; /* to the value, as slack is to a size; or NULL */
};

/* The counter that IgProf calls `name`, or NULL if its meaning is not known. */
const struct igprof_counter *igprof_counter_find(const char *name);

/*
 * The counters that a query's profile can give, as a list of struct igprof_counter that ends in
 * zeros. The first holds the query's metric, under that metric's name if IgProf has no other.
 */
GArray *igprof_counters_of(const struct query *query);

struct igprof_reading {
	int64_t count;
	int64_t value;
	int64_t peak;
};

struct igprof_readings {
	struct igprof_reading *by_stack;
	enum metric_rule rule; /* of values and peaks */
	int64_t tick_ns;       /* 0 unless the values are ticks */
};

/*
 * Reads a counter of the samples that `query` keeps. A tick is as long as the average sample,
 * unless `readings->tick_ns` is set beforehand. What the profile has no metric for reads as 0.
 */
void igprof_readings_init(struct igprof_readings *readings, const struct query *query,
			  const struct igprof_counter *counter);
void igprof_readings_deinit(struct igprof_readings *readings);

/* IgProf sees no kernel frames: their time goes to the caller, or else to the outermost of them. */
bool igprof_hides_frame(const struct profile *profile, uint32_t stack);
