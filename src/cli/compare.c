/* tally compare: runs two commands, and says whether the second costs more. */
#include "cli/cli.h"
#include "cli/compare/plan.h"

static const char summary[] =
	"Runs two commands and shows what changed, the functions responsible, and a verdict. It\n"
	"counts instructions exactly, unless -m names another metric: cpu, alloc-bytes, peak-bytes,\n"
	"estimated-cycles, ... It repeats the runs, and what varies gets a confidence interval.\n"
	"It has options of tally count, and for -m cpu of tally record.";

static const char examples[] =
	"Exit status: 0 for a pass or with no --fail-over, 1 for a fail, 2 for an error, such as\n"
	"a command that fails, and 3 if noise or a gap in a profile could change the verdict.\n\n"
	"Examples:\n"
	"  tally compare --fail-over 2% 'old/parse big.json' 'new/parse big.json'\n"
	"  tally compare -m cpu 'gzip -1 <words' 'gzip -2 <words'\n"
	"  tally compare -m peak-bytes --format markdown --keep profiles old/app new/app\n";

struct compare_options {
	char *input;
	char *shell;
	char *keep;
	struct compare_plan plan;
	struct diff_options output;
	struct compare_engine engine;
	struct selection selection;
};

static void compare_options_deinit(struct compare_options *options)
{
	g_free(options->input);
	g_free(options->shell);
	g_free(options->keep);
	compare_plan_deinit(&options->plan);
	diff_options_deinit(&options->output);
	compare_engine_deinit(&options->engine);
	selection_deinit(&options->selection);
}

static GOptionContext *describe_options(struct compare_options *options)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "input", 0, 0, text, &options->input,
		  "Give every run this as its standard input; - is our own", "FILE" },
		{ "shell", 0, 0, text, &options->shell,
		  "Run both commands with this shell (none if they are plain, else bash)",
		  "SHELL" },
		{ "keep", 0, 0, text, &options->keep,
		  "Keep the profiles as DIR/old.tally and new.tally", "DIR" },
		{ 0 },
	};
	GOptionContext *parser =
		cli_options_new("'OLD COMMAND' 'NEW COMMAND'", summary, examples, entries);
	compare_plan_add_options(&options->plan, parser);
	diff_options_add(&options->output, parser);
	selection_add_options(&options->selection, parser);
	compare_engine_add_options(&options->engine, parser);
	return parser;
}

static bool check_moments(const struct compare_options *options, GError **error)
{
	const struct selection *selection = &options->selection;
	const char *moments[] = { selection->since, selection->until, selection->at };
	for (size_t i = 0; options->engine.is_noisy && i < G_N_ELEMENTS(moments); i++) {
		int64_t time;
		if (moments[i] && !cli_parse_duration("", moments[i], &time, NULL))
			return error_set(
				error, 0,
				"cannot use mark %s with repeated runs, in each of which it has another time; use --focus",
				moments[i]);
	}
	return true;
}

static bool understand(struct compare_options *options, int operands, GError **error)
{
	if (operands != SIDE_COUNT)
		return error_set(
			error, 0,
			"compare needs two commands, each in quotes: tally compare 'OLD COMMAND' 'NEW COMMAND'");
	return diff_options_understand(&options->output, error) &&
	       compare_engine_choose(&options->engine, &options->selection, error) &&
	       compare_plan_understand(&options->plan, options->engine.is_noisy, error) &&
	       check_moments(options, error);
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
	    (options.keep && !compare_result_prepare_folder(options.keep, &error)) ||
	    !compare_runner_start(&runner, &options.engine, options.input, &error))
		return cli_fail(error);

	SCOPED(compare_history) history = { 0 };
	compare_history_init(&history, &runner, &options.selection);
	AUTO(compare_result)
	result = compare_plan_follow(&options.plan, &options.output, &runner, &history, &error);
	if (result && options.keep)
		compare_result_keep(result, options.keep, &error);
	compare_runner_stop(&runner);
	if (!result || error)
		return cli_fail(error);
	selection_warn(&options.selection);
	if (!options.input && compare_runner_has_unused_input())
		cli_say("warning: the commands were not given our standard input; add --input -");
	return diff_options_print(&options.output, result->diff, result->sides.caveats,
				  verdict_judge(result->diff, &options.output.rules));
}
