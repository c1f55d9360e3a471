/* The profiles of some pairs of runs of tally compare, merged by side and ready to be compared. */
#pragma once

#include "cli/compare/runner.h"

struct pair_range {
	size_t first;
	size_t count;
};

struct compare_sides {
	struct selection *selection;
	struct query *queries[SIDE_COUNT];
	GPtrArray *caveats;
};

/* The selection holds the profiles and drops them with the sides, so only one may be open. */
bool compare_sides_init(struct compare_sides *sides, const struct compare_runner *runner,
			struct selection *selection, struct pair_range pairs, GError **error);
void compare_sides_deinit(struct compare_sides *sides);

/* One side as its files have it, with no regrouping. The caller frees it. */
struct profile *compare_sides_read(const struct compare_runner *runner, enum side side,
				   struct pair_range pairs, GError **error);
