/* A query's cost over time, thread by thread, in equal slices. */
#pragma once

#include "query/query.h"

#define ACTIVITY_SLICES 500
#define ACTIVITY_MAX_LANES 200

struct lane {
	uint32_t thread;
	int64_t total; /* of the query's metric, at any time */
	float busy[ACTIVITY_SLICES];
	float waiting[ACTIVITY_SLICES];
};

struct activity {
	int64_t start;
	int64_t end;
	uint32_t busy_metric;		  /* the query's, unless that is a kind of waiting */
	uint32_t waiting_metric;	  /* or 0 */
	bool has_times;			  /* not all samples are of one moment */
	int64_t moments[ACTIVITY_SLICES]; /* just after each slice's last sample, or 0 */
	struct lane all;
	GArray *lanes;		    /* of the costliest threads, by process and then by age */
	struct lane **thread_lanes; /* by thread; NULL for one that has none */
	size_t hidden;		    /* threads that have no lane */
};

/* The end of the last run, or of its last sample or point if it has not finished. */
int64_t activity_find_end(const struct query *query);

/* `start` must be before `end`. */
struct activity *activity_new(const struct query *query, int64_t start, int64_t end);
void activity_free(struct activity *activity);
AUTO_DEFINE(activity)

/* Each lane's cost for another query of the same threads, by its place. The caller frees it. */
int64_t *activity_lane_costs(const struct activity *activity, const struct query *query,
			     uint32_t metric);
