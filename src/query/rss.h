/* How the resident memory of each process went, from the series "rss". */
#pragma once

#include "query/query.h"

/* In bytes. All are 0 for a process without readings. */
struct rss_span {
	int64_t first;
	int64_t last;
	int64_t highest;
};

/* One for each process, by id, within the query's time; or NULL if none has readings. */
struct rss_span *rss_find_spans(const struct query *query);

static inline int64_t rss_growth(const struct rss_span *span)
{
	return span->last - span->first;
}
