/*
 * A wait's sample has the time at which the wait ended, and stands for the stretch before that: the
 * thread was blocked, and then runnable. A range of time, or a choice of spans, gets the part of it
 * that lies inside, so the parts of ranges that meet add up to the whole. A caused wait is a
 * stretch too, and the spans that matter to it are those of the thread that waited.
 */
#pragma once

#include "profile/samples.h"
#include "query/query.h"

struct wait_range;

/* NULL if the query has neither a range of time nor spans, or its profile no waits. */
struct wait_range *wait_range_new(const struct query *query);
struct wait_range *wait_range_of_all(const struct query *query); /* never NULL */
void wait_range_free(struct wait_range *range);
AUTO_DEFINE(wait_range)

/* The functions below take rows of the block that `scan` is at now. */
void wait_range_load(struct wait_range *range, struct sample_scan *scan, size_t count);

/* Sets `value` to the part that counts, if the row is a wait and the metric one of waiting. */
void wait_range_clip(const struct wait_range *range, size_t row, uint32_t metric, int64_t *value);

/* The block's times, with each wait ending where the part of it that counts does. */
const int64_t *wait_range_times(const struct wait_range *range);

/* How many nanoseconds before its sample the part that `metric` counts begins; 0 for no wait. */
int64_t wait_range_lead(const struct wait_range *range, size_t row, uint32_t metric);

/* For a sample that stands for many short waits, how much of its end was a real one; otherwise 0.
 */
int64_t wait_range_drawn_length(const struct wait_range *range, size_t row);

/* The tid that a caused wait held up; otherwise 0. */
uint32_t wait_range_waiter(const struct wait_range *range, size_t row);
