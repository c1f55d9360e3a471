/* What the runs of tally compare add up to. */
#pragma once

#include "cli/compare/history.h"

struct compare_result {
	const struct compare_history *history;
	struct pair_range shown; /* the pairs that the rows are from */
	struct compare_sides sides;
	struct diff *diff;
};

/* Compares the runs that count: by their means, or if they are `all_alike` by the first pair. */
struct compare_result *compare_result_new(const struct compare_history *history, enum grouping by,
					  bool all_alike, GError **error);
void compare_result_free(struct compare_result *result);
AUTO_DEFINE(compare_result)

/* Tells of each side whose first run, which was left out, was unlike the rest. */
void compare_result_note_first_runs(struct compare_result *result);

/* Makes `folder`, and fails now if compare_result_keep() would refuse it after the runs. */
bool compare_result_prepare_folder(const char *folder, GError **error);

/* Writes the profiles behind the rows as `folder`/old.tally and new.tally. */
bool compare_result_keep(const struct compare_result *result, const char *folder, GError **error);
