/*
 * Reads the samples that a query keeps. The samples of a level are its changes, so those in a time
 * range add up to its growth. A peak has its own moment, whatever the range. A wait counts for
 * its part within the range and the chosen spans.
 *
 *	AUTO(query_scan) scan = query_scan_new(query);
 *	struct sample sample;
 *	for (const int64_t *values; (values = query_scan_sample(scan, &sample));)
 *		use(sample.stack, values[query->metric - 1]);
 */
#pragma once

#include "profile/samples.h"
#include "query/query.h"

struct query_scan;
struct query_scan *query_scan_new(const struct query *query);
void query_scan_free(struct query_scan *scan);
AUTO_DEFINE(query_scan)

/* As sample_scan_divide(). */
void query_scan_divide(struct query_scan *scan, size_t part, size_t parts);

/* The next sample that has a cost, and its values (metric 1 is at [0]); NULL at the end. */
const int64_t *query_scan_sample(struct query_scan *scan, struct sample *sample);

/* The faster way, a block at a time as in samples.h. Samples that are filtered out cost 0. */
size_t query_scan_next(struct query_scan *scan);
const int64_t *query_scan_column(struct query_scan *scan, enum sample_column column);

/* Valid until the next call. */
const int64_t *query_scan_values(struct query_scan *scan, uint32_t metric);
const int64_t *query_scan_unfiltered(struct query_scan *scan, uint32_t metric);

/* A metric's cost for each stack, thread, CPU or set of labels, by id. The caller frees it. */
int64_t *query_costs(const struct query *query, uint32_t metric, enum sample_column column);

/* The length of that array. */
size_t query_id_count(const struct query *query, enum sample_column column);

/* All the samples of one stack in one thread with one set of labels. */
struct stack_total {
	uint32_t stack;
	uint32_t thread;
	uint32_t labels;
	uint32_t zero;	  /* fills the key */
	int64_t values[]; /* metric 1 is at [0] */
};

/* Starts `totals` as a table of struct stack_total, for table_deinit() to release. */
void query_stack_totals(const struct query *query, struct table *totals);

/* Removes from the profile the samples, arcs and jumps that the filter drops, then the filter. */
void query_apply(struct query *query);
void query_apply_to_samples(const struct query *query);

/* Removes all arcs and jumps from the profile. */
void query_drop_arcs(struct query *query);
