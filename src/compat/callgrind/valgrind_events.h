/* A count's metrics as Callgrind's events, and the summary of them that ends its log. */
#pragma once

#include "compat/callgrind/valgrind_options.h"
#include "count/metrics.h"

struct valgrind_events {
	size_t count;
	const char *names[COUNT_MAX_METRICS];
	struct callgrind_column columns[COUNT_MAX_METRICS]; /* the first metrics, in their order */
};

/* The names are the profile's. */
struct valgrind_events valgrind_events_list(const struct valgrind_options *options,
					    const struct profile *profile);

/* Each name with a space before it. */
char *valgrind_events_join(const struct valgrind_events *events);

char *valgrind_events_summarize(const struct valgrind_events *events, const int64_t *totals);
