/* The CPU time and the waits of single calls. */
#pragma once

#include "query/query.h"

/* Each is -1 where the profile cannot tell. */
struct span_cost {
	int64_t cpu_ns;
	int64_t wait_ns;
};

/* One for each of `ids`, which holds rows of the profile's spans. The caller frees them. */
struct span_cost *span_costs_of(const struct query *query, const GArray *ids);
