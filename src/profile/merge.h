/* Combines profiles. Equal functions, locations and stacks become one; runs and threads stay apart.
 */
#pragma once

#include "profile/profile.h"

/* Adds all of `from` to `into`. Fails, changing nothing, if a metric means another thing in each.
 */
bool profile_merge(struct profile *into, struct profile *from, GError **error);

/* A copy without the runs whose entry in `left_out` is true. Samples without a thread all stay. */
struct profile *profile_without_runs(struct profile *profile, const bool *left_out);

struct merge_rules {
	int64_t shift; /* is added to the time of each sample */
	/* Gets a row whose references are `into`'s, and returns its id there. */
	uint32_t (*place)(void *context, enum profile_table table, void *row);
	void *context;
	int64_t earliest;     /* if not 0, samples before this time move up to it */
	const bool *left_out; /* by run of `from`; may be NULL */
};

bool profile_merge_with(struct profile *into, struct profile *from, const struct merge_rules *rules,
			GError **error);
