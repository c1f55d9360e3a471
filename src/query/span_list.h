/* The spans that a query keeps, by name and then from the longest down. */
#pragma once

#include "query/query.h"

struct ranked_span {
	const char *name;
	int64_t duration_ns;
	uint32_t id;
	uint32_t weight;
};

/* The spans of one name. Calls are sums of weights. */
struct span_group {
	const char *name;
	const struct ranked_span *spans;
	size_t count;
	size_t chosen; /* how many of the first spans are among the slowest; all without a limit */
	int64_t calls;
	int64_t chosen_calls;
	int64_t unfinished_calls;
	double total_ns;
};

struct span_list {
	const struct profile *profile;
	GArray *spans;
	GArray *groups; /* the one with the most time first */
};

/* Whether the span is of a thread that the query keeps, and reaches into its range of time. */
bool span_passes(const struct query *query, const struct timed_span *span);

/* `names` holds globs. It and `slowest` may be NULL. */
struct span_list *span_list_new(const struct query *query, char *const *names,
				const struct slowest *slowest);
void span_list_free(struct span_list *list);
AUTO_DEFINE(span_list)

static inline const struct span_group *span_list_group(const struct span_list *list, size_t index)
{
	return &g_array_index(list->groups, struct span_group, index);
}

static inline const struct timed_span *span_list_row(const struct span_list *list,
						     const struct span_group *group, size_t rank)
{
	return profile_timed_span(list->profile, group->spans[rank].id);
}

/* The least duration that `percent` of the finished calls do not exceed; -1 if none finished. */
int64_t span_list_percentile(const struct span_list *list, const struct span_group *group,
			     int percent);

/* The microseconds that hold a span, as the ends of a query's range. */
int64_t span_since(const struct timed_span *span);
int64_t span_until(const struct timed_span *span);
