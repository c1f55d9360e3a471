/* What opens the report of a profile with waits: why threads waited, and how many ran at once. */
#pragma once

#include "query/concurrency.h"
#include "query/wait_groups.h"

struct wait_summary {
	GArray *kinds;			 /* of struct wait_group */
	struct concurrency *concurrency; /* or NULL */
	GArray *alone;			 /* of struct origin; NULL unless several threads ran */
};

/* NULL if the profile has no waits. */
struct wait_summary *wait_summary_new(const struct query *query);
void wait_summary_free(struct wait_summary *summary);
AUTO_DEFINE(wait_summary)
