/* What the runs of tally compare add up to. */
#pragma once

#include "cli/compare_runner.h"
#include "query/diff.h"

struct compare_result {
	struct diff *diff;
	GPtrArray *caveats;
	struct selection *selection;
	struct query *queries[SIDE_COUNT];
	int64_t *totals[SIDE_COUNT]; /* of each run, if there are several */
};

/* Compares the runs so far. The selection holds the profiles, and drops them with the result. */
struct compare_result *compare_result_new(const struct compare_runner *runner,
					  struct selection *selection, enum grouping by,
					  GError **error);
void compare_result_free(struct compare_result *result);
AUTO_DEFINE(compare_result)

/* Merges each side's runs into `folder`/old.tally and new.tally. */
bool compare_result_keep(const struct compare_runner *runner, const char *folder, GError **error);
