/* What --span and --slowest choose. Each name has its own slowest calls. */
#pragma once

#include "query/span_cover.h"
#include "query/span_list.h"

struct span_choice {
	struct span_list *list;
	char *slowest; /* as typed, or NULL */
	int64_t calls; /* of the chosen names; this and the next are sums of weights */
	int64_t chosen_calls;
	int64_t migrated_calls; /* among the chosen */
	bool is_scaled; /* the time in a sampled span counts for all the calls that it stands for */
	GArray *ids;	/* of the chosen spans, ascending */
};

/* Fails, and says how to record spans, if the profile has none. */
bool span_choice_check(const struct profile *profile, GError **error);

/* Among the spans that pass the query's threads and time. */
struct span_choice *span_choice_new(const struct query *query, const struct filter *filter,
				    GError **error);
void span_choice_free(struct span_choice *choice);

/* For a heading: "the 10 slowest of 2,000 calls of handle". */
char *span_choice_describe(const struct span_choice *choice);

/* The ids of all spans that the query keeps, ascending, as uint32_t. */
GArray *span_choice_kept_ids(const struct query *query);
