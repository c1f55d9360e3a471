/*
 * Decides how often tally compare runs the commands.
 *
 * A time always varies, so it gets an interval, and more pairs of runs while that is too wide. A
 * count varies only if the program does, and repeating is the one way to find out. Two pairs in
 * which all four runs agree settle that nothing changed. A change needs more: if each run of one
 * program fell on either of two counts, n pairs would show a steady difference once in 4^n
 * comparisons. If the first two pairs disagree, the first may have filled a cache and is left out.
 * If later ones disagree, the count is treated as a time is.
 */
#pragma once

#include "cli/compare/result.h"
#include "cli/options/diff.h"

struct compare_plan {
	/* As typed. */
	char *runs_text;
	char *warm_up_text;
	char *max_time_text;
	/* As understood. */
	size_t pairs; /* 0 to go on until the verdict is clear */
	size_t warm_up_pairs;
	int64_t max_time; /* in microseconds */
};

/* Start with `SCOPED(compare_plan) plan = { 0 }`. */
void compare_plan_deinit(struct compare_plan *plan);

void compare_plan_add_options(struct compare_plan *plan, GOptionContext *parser);
bool compare_plan_understand(struct compare_plan *plan, bool is_time, GError **error);

/* Runs the commands, and returns the last comparison, which refers to `history`. */
struct compare_result *compare_plan_follow(const struct compare_plan *plan,
					   const struct diff_options *output,
					   struct compare_runner *runner,
					   struct compare_history *history, GError **error);
