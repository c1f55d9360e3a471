#include "cli/compare/plan.h"

#include <math.h>

#include "cli/cli.h"
#include "query/diff/repeats.h"

/* The interval of a time is looked at after this many pairs, and then at each doubling. */
#define FIRST_TIME_PAIRS 8
/* 4^5 is over a thousand, which matches the confidence of the intervals. */
#define SURE_COUNT_PAIRS 5
#define MAX_PAIRS 256
#define DEFAULT_MAX_TIME "20s"

/* One following of a plan. */
struct trial {
	const struct compare_plan *plan;
	const struct diff_options *output;
	struct compare_runner *runner;
	struct compare_history *history;
	int64_t start; /* of the first pair after those that the plan has for warming up */
};

void compare_plan_deinit(struct compare_plan *plan)
{
	g_free(plan->runs_text);
	g_free(plan->warm_up_text);
	g_free(plan->max_time_text);
}

void compare_plan_add_options(struct compare_plan *plan, GOptionContext *parser)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "runs", 0, 0, text, &plan->runs_text,
		  "Run each exactly N times (until the verdict is clear)", "N" },
		{ "max-time", 0, 0, text, &plan->max_time_text,
		  "Add no optional runs that would end after this time (" DEFAULT_MAX_TIME ")",
		  "TIME" },
		{ "warmup", 0, 0, text, &plan->warm_up_text,
		  "First run each N times unmeasured (1 for a time, or a count that needs it)",
		  "N" },
		{ 0 },
	};
	g_option_context_add_main_entries(parser, entries, NULL);
}

bool compare_plan_understand(struct compare_plan *plan, bool is_time, GError **error)
{
	bool skips_warm_up = !g_strcmp0(plan->warm_up_text, "0");
	plan->warm_up_pairs = is_time && !skips_warm_up;
	if (!cli_parse_count("--runs", plan->runs_text, &plan->pairs, error) ||
	    !cli_parse_count("--warmup", skips_warm_up ? NULL : plan->warm_up_text,
			     &plan->warm_up_pairs, error) ||
	    !cli_parse_duration("--max-time", plan->max_time_text ?: DEFAULT_MAX_TIME,
				&plan->max_time, error))
		return false;
	if (plan->pairs && plan->max_time_text)
		return error_set(
			error, 0,
			"cannot use --max-time with --runs, which fixes the number of runs");
	return !is_time || plan->pairs != 1 ||
	       error_set(
		       error, 0,
		       "cannot use --runs 1 for a time: it takes at least 2 to measure the noise");
}

static size_t counted_pairs(const struct trial *trial)
{
	return trial->runner->pairs - trial->history->first;
}

static bool measure_until(struct trial *trial, size_t pairs, GError **error)
{
	return compare_runner_measure_until(trial->runner, trial->history->first + pairs, error) &&
	       compare_history_update(trial->history, error);
}

/* How many more pairs would end in time. */
static double affordable_pairs(const struct trial *trial)
{
	double elapsed = (double)MAX(g_get_monotonic_time() - trial->start, 1);
	double done = (double)(trial->runner->pairs - trial->plan->warm_up_pairs);
	return MAX(done * ((double)trial->plan->max_time / elapsed - 1), 0);
}

/* Twice as many, or as many as there is time for. A few more would only roll the dice again. */
static size_t next_goal(const struct trial *trial)
{
	size_t pairs = counted_pairs(trial);
	size_t goal = (size_t)MIN((double)pairs + affordable_pairs(trial),
				  (double)MIN(2 * pairs, MAX_PAIRS));
	goal -= goal % 2; /* each side goes first equally often */
	return goal >= pairs + pairs / 4 ? goal : pairs;
}

static struct compare_result *narrow_interval(struct trial *trial, size_t goal, GError **error)
{
	while (measure_until(trial, goal, error)) {
		AUTO(compare_result)
		result = compare_result_new(trial->history, trial->output->by, false, error);
		if (!result)
			return NULL;
		enum verdict verdict = verdict_judge(result->diff, &trial->output->rules).verdict;
		if (!trial->plan->pairs && (verdict == VERDICT_NOISY || verdict == VERDICT_UNCLEAR))
			goal = next_goal(trial);
		if (goal == counted_pairs(trial))
			return g_steal_pointer(&result);
	}
	return NULL;
}

static bool runs_agree(const struct trial *trial)
{
	const struct verdict_rules *rules = &trial->output->rules;
	struct repeats repeats = compare_history_repeats(trial->history);
	return repeats_agree(&repeats, rules->has_limit ? rules->limit : VERDICT_NEGLIGIBLE_COUNT);
}

/* Whether runs that agree so far are enough for their verdict. */
static bool is_settled(const struct trial *trial, const struct diff *diff)
{
	enum verdict verdict = verdict_judge(diff, &trial->output->rules).verdict;
	if (counted_pairs(trial) >= SURE_COUNT_PAIRS || verdict == VERDICT_INCOMPLETE)
		return true;
	if (verdict == VERDICT_FAIL)
		return false;
	bool has_varied = trial->history->first > trial->plan->warm_up_pairs;
	bool has_changed = change_size(&diff->whole) >
			   VERDICT_NEGLIGIBLE_COUNT * fabs((double)diff->whole.old);
	return (!has_varied && !has_changed) || affordable_pairs(trial) < 1;
}

static struct compare_result *settle_count(struct trial *trial, GError **error)
{
	if (!measure_until(trial, 2, error))
		return NULL;
	if (!trial->plan->warm_up_text && !runs_agree(trial))
		trial->history->first++;
	for (size_t pairs = 2; measure_until(trial, pairs, error); pairs++) {
		if (!runs_agree(trial))
			return narrow_interval(trial, SURE_COUNT_PAIRS, error);
		AUTO(compare_result)
		result = compare_result_new(trial->history, trial->output->by, true, error);
		if (!result || is_settled(trial, result->diff))
			return g_steal_pointer(&result);
	}
	return NULL;
}

struct compare_result *compare_plan_follow(const struct compare_plan *plan,
					   const struct diff_options *output,
					   struct compare_runner *runner,
					   struct compare_history *history, GError **error)
{
	if (!compare_runner_warm_up(runner, plan->warm_up_pairs, error))
		return NULL;
	history->first = plan->warm_up_pairs;
	struct trial trial = { .plan = plan,
			       .output = output,
			       .runner = runner,
			       .history = history,
			       .start = g_get_monotonic_time() };
	if (plan->pairs || runner->setup.engine->is_noisy)
		return narrow_interval(&trial, plan->pairs ?: FIRST_TIME_PAIRS, error);
	struct compare_result *result = settle_count(&trial, error);
	if (result && history->first > plan->warm_up_pairs)
		compare_result_note_first_runs(result);
	return result;
}
