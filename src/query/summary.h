/* The whole of what a query selects, and how far it can be trusted. */
#pragma once

#include "query/query.h"

/* The sort of code in which the unwinder gave up, which decides what can be done about it. */
enum cut_code {
	CUT_IN_OWN_CODE,
	CUT_IN_INSTALLED_CODE,
	CUT_IN_GENERATED_CODE,
	CUT_CODE_COUNT
};

struct summary {
	int64_t total;
	int64_t unfiltered_total;
	int64_t magnitude; /* the total, with stacks that shrank counted as if they grew */
	int64_t truncated; /* the cost under cut stacks */
	int64_t cut[CUT_REASON_COUNT];
	int64_t without_unwind_info[CUT_CODE_COUNT]; /* the parts of cut[CUT_NO_UNWIND_INFO] */
	int64_t samples;      /* behind `total`; 0 unless the metric is sampled */
	double period;	      /* what a sample stands for, weighted by cost; 0 unless sampled */
	int64_t sample_bytes; /* the mean distance between sampled allocations, if the metric has
				 them */
	int64_t lost;	      /* this and the next are of the whole runs, whatever the filter */
	int64_t unsampled_ns;
	uint32_t processes; /* that have a cost; counted only for a peak */
};

void summary_compute(const struct query *query, struct summary *summary);

/* Also returns the cost of each stack, by id, which saves a pass. The caller frees it. */
int64_t *summary_compute_costs(const struct query *query, struct summary *summary);

/* Maxima are no parts of a whole, and neither are costs that cancel each other. */
static inline bool summary_has_shares(const struct query *query, const struct summary *summary)
{
	return query_rule(query) != METRIC_MAXIMUM && summary->magnitude == summary->total;
}

/* `part` as a fraction of `whole`, or 0 if there is none. */
static inline double share_of(int64_t part, int64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/* Exactly 10% reaches 0.1, though neither has an exact double. */
static inline bool share_reaches(int64_t part, int64_t whole, double share)
{
	return __builtin_fabs(share_of(part, whole)) >= share * (1 - 1e-14);
}
