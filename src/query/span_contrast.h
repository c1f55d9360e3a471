/*
 * What the slowest calls of one name did that the others did not. Every figure is a mean for one
 * call: a typical call may be shorter than a sampling period, so only many together say anything.
 */
#pragma once

#include "query/groups.h"
#include "query/span_list.h"

enum contrast_side {
	CONTRAST_SLOW,
	CONTRAST_OTHER,
	CONTRAST_SIDE_COUNT
};

/* Nanoseconds a call. */
struct call_means {
	double cpu[CONTRAST_SIDE_COUNT];
	double wait[CONTRAST_SIDE_COUNT];
};

/* A function under one path of calls, with all that it calls. */
struct contrast_row {
	uint32_t group;
	uint32_t depth; /* from 1 */
	struct call_means means;
};

struct span_contrast {
	struct groups *groups;
	int64_t calls[CONTRAST_SIDE_COUNT];
	double duration[CONTRAST_SIDE_COUNT];
	int64_t slow_samples; /* of CPU time and of waits */
	struct call_means whole;
	GArray *rows; /* a tree, depth first, with the largest difference first */
};

/* Leaves out the paths that explain less than `min_share` of what the slow calls took more. */
struct span_contrast *span_contrast_new(const struct query *query, const struct span_list *list,
					const struct span_group *group, double min_share);
void span_contrast_free(struct span_contrast *contrast);
AUTO_DEFINE(span_contrast)

static inline double call_means_extra(const struct call_means *means)
{
	return means->cpu[CONTRAST_SLOW] + means->wait[CONTRAST_SLOW] - means->cpu[CONTRAST_OTHER] -
	       means->wait[CONTRAST_OTHER];
}
