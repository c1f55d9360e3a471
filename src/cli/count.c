#include "count/count.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/selection.h"
#include "cli/supervisor.h"

static const char summary[] =
	"Counts exactly how often each instruction, call and jump of a command runs. It needs no\n"
	"privilege and no hardware counters. Exits with the command's status.";

static const char examples[] =
	"Examples:\n"
	"  tally count -- ./parse input.json\n"
	"  tally count --toggle-collect 'bench_*' -- ./benchmarks\n"
	"  tally count --cache --branches --reproducible -- ./parse input.json\n"
	"  tally count --stacks -- ./parse input.json\n";

struct watch_option {
	const char *name;
	enum function_flags flag;
	char **globs;
};

struct count_arguments {
	gboolean stacks, cache, branches, system_calls, reproducible, serial_threads;
	char *geometries[CACHE_LEVEL_COUNT];
	char *cpu_model;
	char *seed;
	char *instrument_at_start;
	char *collect_at_start;
	struct watch_option watches[4];
};

static void count_arguments_deinit(struct count_arguments *arguments)
{
	for (size_t i = 0; i < CACHE_LEVEL_COUNT; i++)
		g_free(arguments->geometries[i]);
	g_free(arguments->cpu_model);
	g_free(arguments->seed);
	g_free(arguments->instrument_at_start);
	g_free(arguments->collect_at_start);
	for (size_t i = 0; i < G_N_ELEMENTS(arguments->watches); i++)
		g_strfreev(arguments->watches[i].globs);
}

static GOptionContext *describe_options(struct count_arguments *arguments)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionArg list = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionEntry entries[] = {
		{ "stacks", 0, 0, G_OPTION_ARG_NONE, &arguments->stacks,
		  "Keep costs by whole calling context, for exact flame graphs", NULL },
		{ "cache", 0, 0, G_OPTION_ARG_NONE, &arguments->cache,
		  "Simulate caches, and estimate cycles", NULL },
		{ "I1", 0, 0, text, &arguments->geometries[CACHE_I1],
		  "The instruction cache (32768,8,64); implies --cache", "SIZE,WAYS,LINE" },
		{ "D1", 0, 0, text, &arguments->geometries[CACHE_D1], "The data cache (32768,8,64)",
		  "SIZE,WAYS,LINE" },
		{ "LL", 0, 0, text, &arguments->geometries[CACHE_LL],
		  "The last-level cache (8388608,16,64)", "SIZE,WAYS,LINE" },
		{ "branches", 0, 0, G_OPTION_ARG_NONE, &arguments->branches,
		  "Simulate branch prediction", NULL },
		{ "syscalls", 0, 0, G_OPTION_ARG_NONE, &arguments->system_calls,
		  "Count and time system calls", NULL },
		{ "reproducible", 0, 0, G_OPTION_ARG_NONE, &arguments->reproducible,
		  "Fix the processor, addresses and random numbers that the program sees", NULL },
		{ "seed", 0, 0, text, &arguments->seed,
		  "Derive the random numbers from TEXT, which is not stored; implies --reproducible",
		  "TEXT" },
		{ "cpu-model", 0, 0, text, &arguments->cpu_model,
		  "x86-64-v3 (the default) or x86-64-v2; implies --reproducible", "MODEL" },
		{ "serial-threads", 0, 0, G_OPTION_ARG_NONE, &arguments->serial_threads,
		  "Run one thread at a time, in a fixed order", NULL },
		{ "instr-atstart", 0, 0, text, &arguments->instrument_at_start,
		  "With no, count only once the program or tally ctl starts it", "yes|no" },
		{ "collect-atstart", 0, 0, text, &arguments->collect_at_start,
		  "With no, a thread counts only once it toggles collection", "yes|no" },
		{ "toggle-collect", 0, 0, list, &arguments->watches[0].globs,
		  "Toggle collection on entering and leaving these functions", "GLOB" },
		{ "dump-before", 0, 0, list, &arguments->watches[1].globs,
		  "Set a mark on entering these functions", "GLOB" },
		{ "dump-after", 0, 0, list, &arguments->watches[2].globs,
		  "Set a mark on leaving these functions", "GLOB" },
		{ "zero-before", 0, 0, list, &arguments->watches[3].globs,
		  "Drop the counts since the last mark on entering these functions", "GLOB" },
		G_OPTION_ENTRY_NULL
	};
	return cli_options_new("-- COMMAND...", summary, examples, entries);
}

static bool parse_answer(const char *option, const char *text, bool *answer, GError **error)
{
	static const char *const answers[] = { "no", "yes", NULL };
	int choice = text ? cli_parse_choice(option, text, answers, error) : *answer;
	*answer = choice > 0;
	return choice >= 0;
}

static bool understand_settings(const struct count_arguments *arguments,
				struct count_settings *settings, GError **error)
{
	static const char *const models[] = { "x86-64-v3", "x86-64-v2", NULL };
	*settings = count_settings_default();
	settings->simulates_caches = arguments->cache;
	settings->simulates_branches = arguments->branches;
	settings->times_system_calls = arguments->system_calls;
	settings->orders_threads = arguments->serial_threads;
	for (size_t i = 0; i < CACHE_LEVEL_COUNT; i++) {
		settings->simulates_caches |= arguments->geometries[i] != NULL;
		if (!count_settings_parse_cache(settings, i, arguments->geometries[i], error))
			return false;
	}
	int model = cli_parse_choice("--cpu-model", arguments->cpu_model, models, error);
	if (arguments->reproducible || arguments->cpu_model || arguments->seed)
		settings->cpu_level = model ? 2 : 3;
	settings->fixes_chance = settings->cpu_level;
	return model >= 0;
}

/* The variable is taken out in any case, so that it neither leaks nor changes a count. */
static bool understand_seed(const char *option, struct count_settings *settings, GError **error)
{
	char *variable = getenv(COUNT_SEED_VARIABLE);
	g_autofree char *seed = g_strdup(option ?: variable);
	if (variable)
		memset(variable, 0, strlen(variable));
	g_unsetenv(COUNT_SEED_VARIABLE);
	if (!seed || !settings->fixes_chance)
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

static bool understand(const struct count_arguments *arguments, struct count_options *options,
		       GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(arguments->watches); i++) {
		const struct watch_option *option = &arguments->watches[i];
		for (char **glob = option->globs; glob && *glob; glob++)
			g_array_append_vals(
				options->watches,
				&(struct watch){ option->name, *glob, .flag = option->flag }, 1);
	}
	options->by_context = arguments->stacks;
	options->counts_at_start = true;
	options->collects_at_start = !arguments->watches[0].globs;
	return understand_settings(arguments, &options->settings, error) &&
	       understand_seed(arguments->seed, &options->settings, error) &&
	       parse_answer("--instr-atstart", arguments->instrument_at_start,
			    &options->counts_at_start, error) &&
	       parse_answer("--collect-atstart", arguments->collect_at_start,
			    &options->collects_at_start, error) &&
	       (options->program ||
		error_set(error, 0, "no command to count; use tally count -- COMMAND"));
}

static struct engine *start_engine(void *options, struct recording *recording, pid_t child,
				   char **caveat, GError **error)
{
	return count_new(recording, options, error);
}

int cli_count(int argc, char **argv)
{
	SCOPED(supervisor_options) shared = { 0 };
	SCOPED(count_arguments)
	arguments = { .watches = {
			      { "--toggle-collect", .flag = FUNCTION_TOGGLES },
			      { "--dump-before", .flag = FUNCTION_MARK_BEFORE },
			      { "--dump-after", .flag = FUNCTION_MARK_AFTER },
			      { "--zero-before", .flag = FUNCTION_ZERO_BEFORE },
		      } };
	g_autoptr(GOptionContext) parser = describe_options(&arguments);
	supervisor_add_options(&shared, parser);
	g_autoptr(GError) error = NULL;
	g_autofree char **words = g_memdup2(argv, (argc + 1) * sizeof(*argv));
	if (!cli_options_parse(parser, &argc, &argv, &error))
		return supervisor_fail(error);
	hide_seed(words, argv[0]);
	g_autoptr(GArray) watches = g_array_new(false, false, sizeof(struct watch));
	struct count_options options = { argv[0], .watches = watches };
	if (!understand(&arguments, &options, &error))
		return supervisor_fail(error);
	return supervisor_run(&shared, &(struct supervisor_job){ "count", argv,
								 .start = start_engine, &options });
}
