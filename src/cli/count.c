#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/engines.h"
#include "cli/options/count.h"

static const char summary[] =
	"Counts exactly how often each instruction, call and jump of a command runs. It needs no\n"
	"privilege and no hardware counters. Exits with the command's status.";

static const char examples[] =
	"Examples:\n"
	"  tally count -- ./parse input.json\n"
	"  tally count --toggle-collect 'bench_*' -- ./benchmarks\n"
	"  tally count --cache --branches --reproducible -- ./parse input.json\n"
	"  tally count --no-stacks -- ./parse input.json\n";

static GOptionContext *describe_options(struct count_arguments *arguments)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionArg list = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionEntry entries[] = {
		{ "no-stacks", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &arguments->stacks,
		  "Keep only call arcs, not the default stacks: faster and smaller, but trees are estimates",
		  NULL },
		{ "syscalls", 0, 0, G_OPTION_ARG_NONE, &arguments->system_calls,
		  "Count and time system calls", NULL },
		{ "reproducible", 0, 0, G_OPTION_ARG_NONE, &arguments->reproducible,
		  "Fix the processor, addresses and random numbers that the program sees", NULL },
		{ "seed", 0, 0, text, &arguments->seed,
		  "Derive the random numbers from TEXT, which is not stored; implies --reproducible",
		  "TEXT" },
		{ "dump-before", 0, 0, list, &arguments->marks_before,
		  "Set a mark on entering these functions", "GLOB" },
		{ "dump-after", 0, 0, list, &arguments->marks_after,
		  "Set a mark on leaving these functions", "GLOB" },
		{ "zero-before", 0, 0, list, &arguments->zeros_before,
		  "Drop the counts since the last mark on entering these functions", "GLOB" },
		G_OPTION_ENTRY_NULL
	};
	g_autofree GOptionEntry *common = count_arguments_describe(arguments);
	GOptionContext *parser = cli_options_new("-- COMMAND...", summary, examples, common);
	g_option_context_add_main_entries(parser, entries, NULL);
	return parser;
}

/* The variable is taken out in any case, so that it neither leaks nor changes a count. */
static bool understand_seed(const char *option, struct count_settings *settings, GError **error)
{
	char *variable = getenv(COUNT_SEED_VARIABLE);
	g_autofree char *seed = g_strdup(option ?: variable);
	if (variable)
		memset(variable, 0, strlen(variable));
	g_unsetenv(COUNT_SEED_VARIABLE);
	if (!seed || !settings->fixes_randomness)
		return true;
	if (!*seed)
		return error_set(error, 0, "%s is empty; give any text or number",
				 option ? "--seed" : COUNT_SEED_VARIABLE);
	count_settings_set_seed(settings, seed);
	return true;
}

/* Every user can read our command line in /proc. `command` is where our options end. */
static void hide_seed(char **words, const char *command)
{
	for (; *words && *words != command; words++) {
		char *seed = g_str_has_prefix(*words, "--seed=") ? strchr(*words, '=') + 1 : NULL;
		if (g_str_equal(*words, "--seed"))
			seed = words[1];
		if (seed)
			memset(seed, 'x', strlen(seed));
	}
}

static struct engine *start_engine(void *options, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	return count_new(recording, options, error);
}

int cli_count_run(const struct recorder_options *shared, struct count_options options,
		  const char *seed, char **command)
{
	g_autoptr(GError) error = NULL;
	if (!understand_seed(seed, &options.settings, &error))
		return recorder_fail(error);
	options.program = command[0];
	const struct supervisor_job job = { .engine_name = "count",
					    .command = command,
					    .start = start_engine,
					    .context = &options };
	return recorder_run(shared, &job);
}

int cli_count(int argc, char **argv)
{
	SCOPED(recorder_options) shared = { 0 };
	SCOPED(count_arguments) arguments = { .stacks = true };
	g_autoptr(GOptionContext) parser = describe_options(&arguments);
	recorder_add_options(&shared, parser);
	g_autoptr(GError) error = NULL;
	g_autofree char **words = g_memdup2(argv, (argc + 1) * sizeof(*argv));
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return recorder_fail(error);
	hide_seed(words, argv[0]);
	struct count_options options;
	if (count_arguments_understand(&arguments, &options, &error) && !argc)
		error_set(&error, 0, "no command to count; use tally count -- COMMAND");
	return error ? recorder_fail(error) : cli_count_run(&shared, options, arguments.seed, argv);
}
