/* tally compare: runs two commands, and says whether the second costs more. */
#include <errno.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/compare_result.h"
#include "cli/diff_options.h"

/* The interval is looked at after this many pairs, and then at each doubling. */
#define FIRST_PAIRS 8
#define MAX_PAIRS 256
#define DEFAULT_MAX_TIME "20s"

static const char summary[] =
	"Runs two commands and shows what changed, the functions responsible, and a verdict. It\n"
	"counts instructions exactly, unless -m names another metric: cpu, alloc-bytes, peak-bytes,\n"
	"estimated-cycles, ... Times are measured over repeated runs, with a confidence interval.";

static const char examples[] =
	"Exit status: 0 for a pass or with no --fail-over, 1 for a fail, 2 for an error, such as\n"
	"a command that fails, and 3 if the verdict is inconclusive.\n\n"
	"Examples:\n"
	"  tally compare --fail-over 2% 'old/parse big.json' 'new/parse big.json'\n"
	"  tally compare -m cpu 'gzip -1 <words' 'gzip -2 <words'\n"
	"  tally compare -m peak-bytes --format markdown --keep profiles old/app new/app\n";

struct compare_options {
	/* As typed. */
	char *runs_text;
	char *warm_up_text;
	char *max_time_text;
	char *input;
	char *shell;
	char *keep;
	gboolean ignores_warnings;
	struct diff_options output;
	struct compare_engine engine;
	struct selection selection;
	/* As understood. */
	size_t pairs; /* 0 to go on until the verdict is clear */
	size_t warm_up_pairs;
	int64_t max_time; /* in microseconds */
};

static void compare_options_deinit(struct compare_options *options)
{
	g_free(options->runs_text);
	g_free(options->warm_up_text);
	g_free(options->max_time_text);
	g_free(options->input);
	g_free(options->shell);
	g_free(options->keep);
	diff_options_deinit(&options->output);
	compare_engine_deinit(&options->engine);
	selection_deinit(&options->selection);
}

static GOptionContext *describe_options(struct compare_options *options)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "runs", 0, 0, text, &options->runs_text,
		  "Run each N times (once; for times, until the verdict is clear)", "N" },
		{ "max-time", 0, 0, text, &options->max_time_text,
		  "Add no runs that would end after this time (" DEFAULT_MAX_TIME ")", "TIME" },
		{ "warmup", 0, 0, text, &options->warm_up_text,
		  "First run each N times unmeasured (0; for times, 1)", "N" },
		{ "input", 0, 0, text, &options->input,
		  "Give every run this as its standard input; - is our own", "FILE" },
		{ "shell", 0, 0, text, &options->shell,
		  "Run both commands with this shell (none if they are plain, else bash)",
		  "SHELL" },
		{ "keep", 0, 0, text, &options->keep,
		  "Keep the profiles as DIR/old.tally and new.tally", "DIR" },
		{ "ignore-warnings", 0, 0, G_OPTION_ARG_NONE, &options->ignores_warnings,
		  "Give a verdict even if part of a run may have been missed", NULL },
		{ 0 },
	};
	GOptionContext *parser =
		cli_options_new("'OLD COMMAND' 'NEW COMMAND'", summary, examples, entries);
	diff_options_add(&options->output, parser);
	selection_add_options(&options->selection, parser);
	compare_engine_add_options(&options->engine, parser);
	return parser;
}

static bool understand_repeats(struct compare_options *options, GError **error)
{
	bool is_noisy = options->engine.is_noisy;
	bool skips_warm_up = !g_strcmp0(options->warm_up_text, "0");
	options->pairs = !is_noisy;
	options->warm_up_pairs = is_noisy && !skips_warm_up;
	if (!cli_parse_count("--runs", options->runs_text, &options->pairs, error) ||
	    !cli_parse_count("--warmup", skips_warm_up ? NULL : options->warm_up_text,
			     &options->warm_up_pairs, error) ||
	    !cli_parse_duration("--max-time", options->max_time_text ?: DEFAULT_MAX_TIME,
				&options->max_time, error))
		return false;
	if (options->pairs && options->max_time_text)
		return error_set(
			error, 0,
			"cannot use --max-time: it limits the repeats of a time, such as -m cpu, without --runs");
	return !is_noisy || options->pairs != 1 ||
	       error_set(
		       error, 0,
		       "cannot use --runs 1 for a time: it takes at least 2 to measure the noise");
}

static bool check_moments(const struct compare_options *options, GError **error)
{
	const struct selection *selection = &options->selection;
	const char *moments[] = { selection->since, selection->until, selection->at };
	for (size_t i = 0; options->pairs != 1 && i < G_N_ELEMENTS(moments); i++) {
		int64_t time;
		if (moments[i] && !cli_parse_duration("", moments[i], &time, NULL))
			return error_set(
				error, 0,
				"cannot use mark %s with repeated runs, in each of which it has another time; use --focus",
				moments[i]);
	}
	return true;
}

/* Comes before the runs, which may take long. */
static bool prepare_folder(const char *folder, GError **error)
{
	return !folder || (!g_mkdir_with_parents(folder, 0777) && !access(folder, W_OK)) ||
	       error_set(error, errno, "cannot keep the profiles in %s: %s", folder,
			 g_strerror(errno));
}

static bool understand(struct compare_options *options, int operands, GError **error)
{
	if (operands != SIDE_COUNT)
		return error_set(
			error, 0,
			"compare needs two commands, each in quotes: tally compare 'OLD COMMAND' 'NEW COMMAND'");
	return diff_options_understand(&options->output, error) &&
	       compare_engine_choose(&options->engine, &options->selection, error) &&
	       understand_repeats(options, error) && check_moments(options, error);
}

static enum verdict judge(const struct compare_options *options, struct diff *diff)
{
	if (options->ignores_warnings)
		diff->old.is_doubted = diff->new.is_doubted = false;
	return options->output.fail_over ? verdict_against(diff, options->output.limit)
					 : verdict_direction(diff);
}

/* Twice as many, or as many as there is time for. A few more would only be another roll of the
 * dice. */
static size_t next_goal(size_t pairs, int64_t elapsed, int64_t max_time)
{
	double affordable = (double)pairs * (double)max_time / (double)MAX(elapsed, 1);
	size_t goal = (size_t)MIN(affordable, (double)MIN(2 * pairs, MAX_PAIRS));
	goal -= goal % 2; /* each side goes first equally often */
	return goal >= pairs + pairs / 4 ? goal : pairs;
}

static struct compare_result *measure(struct compare_options *options,
				      struct compare_runner *runner, GError **error)
{
	if (!compare_runner_warm_up(runner, options->warm_up_pairs, error))
		return NULL;
	int64_t start = g_get_monotonic_time();
	for (size_t goal = options->pairs ?: FIRST_PAIRS;;) {
		if (!compare_runner_measure_until(runner, goal, error))
			return NULL;
		AUTO(compare_result)
		result = compare_result_new(runner, &options->selection, options->output.by, error);
		if (!result)
			return NULL;
		enum verdict verdict = judge(options, result->diff);
		if (!options->pairs && (verdict == VERDICT_NOISY || verdict == VERDICT_UNCLEAR))
			goal = next_goal(goal, g_get_monotonic_time() - start, options->max_time);
		if (goal == runner->pairs)
			return g_steal_pointer(&result);
	}
}

int cli_compare(int argc, char **argv)
{
	SCOPED(compare_options) options = { 0 };
	SCOPED(compare_runner) runner = { 0 };
	g_autoptr(GOptionContext) parser = describe_options(&options);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error) ||
	    !understand(&options, argc, &error) ||
	    !compare_commands_parse(argv, options.shell, runner.commands, &error) ||
	    !prepare_folder(options.keep, &error) ||
	    !compare_runner_start(&runner, &options.engine, options.input, &error))
		return cli_fail(error);

	AUTO(compare_result) result = measure(&options, &runner, &error);
	if (result && options.keep)
		compare_result_keep(&runner, options.keep, &error);
	compare_runner_stop(&runner);
	if (!result || error)
		return cli_fail(error);
	selection_warn(&options.selection);
	if (!options.input && compare_runner_has_unused_input())
		cli_say("warning: the commands were not given our standard input; add --input -");
	return diff_options_print(&options.output, result->diff, result->caveats,
				  judge(&options, result->diff));
}
