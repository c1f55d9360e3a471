#include "cli/options/count.h"

#include "cli/options/selection.h"

void count_arguments_deinit(struct count_arguments *arguments)
{
	for (size_t i = 0; i < CACHE_LEVEL_COUNT; i++)
		g_free(arguments->geometries[i]);
	g_free(arguments->cpu_model);
	g_free(arguments->seed);
	g_free(arguments->instrument_at_start);
	g_free(arguments->collect_at_start);
	g_strfreev(arguments->toggles);
	g_strfreev(arguments->marks_before);
	g_strfreev(arguments->marks_after);
	g_strfreev(arguments->zeros_before);
	g_clear_pointer(&arguments->watches, g_array_unref);
}

GOptionEntry *count_arguments_describe(struct count_arguments *arguments)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionArg list = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionEntry entries[] = {
		{ "stacks", 0, 0, G_OPTION_ARG_NONE, &arguments->stacks,
		  "Keep costs by whole calling context, for exact trees and filters", NULL },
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
		{ "sharing", 0, 0, G_OPTION_ARG_NONE, &arguments->sharing,
		  "Find the cache lines that threads fight over", NULL },
		{ "cpu-model", 0, 0, text, &arguments->cpu_model,
		  "Count reproducibly, for x86-64-v3 (the default) or x86-64-v2", "MODEL" },
		{ "serial-threads", 0, 0, G_OPTION_ARG_NONE, &arguments->serial_threads,
		  "Run one thread at a time, in a fixed order", NULL },
		{ "instr-atstart", 0, 0, text, &arguments->instrument_at_start,
		  "With no, count only once the program or tally ctl starts it", "yes|no" },
		{ "collect-atstart", 0, 0, text, &arguments->collect_at_start,
		  "With no, a thread counts only once it toggles collection", "yes|no" },
		{ "toggle-collect", 0, 0, list, &arguments->toggles,
		  "Toggle collection on entering and leaving these functions", "GLOB" },
		G_OPTION_ENTRY_NULL
	};
	return g_memdup2(entries, sizeof(entries));
}

static bool understand_settings(const struct count_arguments *arguments,
				struct count_settings *settings, GError **error)
{
	static const char *const models[] = { "x86-64-v3", "x86-64-v2", NULL };
	*settings = count_settings_default();
	settings->simulates_caches = arguments->cache;
	settings->simulates_branches = arguments->branches;
	settings->finds_sharing = arguments->sharing;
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
	settings->fixes_randomness = settings->cpu_level;
	return model >= 0;
}

static void add_watches(GArray *watches, const char *option, char **globs, enum function_flags flag)
{
	for (; globs && *globs; globs++) {
		struct watch watch = { .option = option, .glob = *globs, .flag = flag };
		g_array_append_val(watches, watch);
	}
}

bool count_arguments_understand(struct count_arguments *arguments, struct count_options *options,
				GError **error)
{
	GArray *watches = arguments->watches = g_array_new(false, false, sizeof(struct watch));
	add_watches(watches, "--toggle-collect", arguments->toggles, FUNCTION_TOGGLES);
	add_watches(watches, "--dump-before", arguments->marks_before, FUNCTION_MARK_BEFORE);
	add_watches(watches, "--dump-after", arguments->marks_after, FUNCTION_MARK_AFTER);
	add_watches(watches, "--zero-before", arguments->zeros_before, FUNCTION_ZERO_BEFORE);
	*options = (struct count_options){ .by_context = arguments->stacks,
					   .counts_at_start = true,
					   .collects_at_start = !arguments->toggles,
					   .watches = watches };
	return understand_settings(arguments, &options->settings, error) &&
	       cli_parse_answer("--instr-atstart", arguments->instrument_at_start,
				&options->counts_at_start, error) &&
	       cli_parse_answer("--collect-atstart", arguments->collect_at_start,
				&options->collects_at_start, error);
}
