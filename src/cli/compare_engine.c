#include "cli/compare_engine.h"

#include "cli/cli.h"

static const struct metric_family {
	const char *recorder;
	int (*run)(int argc, char **argv);
	const char *flag; /* that the recorder needs for them, or NULL */
	bool is_noisy;
	const char *metrics;
} families[] = {
	{ "count", cli_count, NULL, false, "instructions Ir" },
	{ "count", cli_count, "--cache", false,
	  "Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw estimated-cycles" },
	{ "count", cli_count, "--branches", false, "Bc Bcm Bi Bim" },
	{ "count", cli_count, "--syscalls", false, "sysCount" },
	{ "count", cli_count, "--syscalls", true, "sysTime sysCpuTime" },
	{ "record", cli_record, NULL, true, "cpu samples" },
	{ "heap", cli_heap, NULL, false,
	  "alloc-bytes alloc-count live-bytes live-count peak-bytes largest-bytes temporary-count "
	  "slack-bytes touched-bytes untouched-bytes peak-untouched-bytes "
	  "pool-bytes pool-count pool-live-bytes pool-live-count pool-peak-bytes" },
	{ "heap", cli_heap, "--leaks", false, "leaked-bytes leaked-count reachable-bytes" },
	{ "heap", cli_heap, "--mmap", false,
	  "mmap-bytes mmap-count mmap-live-bytes mmap-peak-bytes mmap-untouched-bytes" },
	{ "heap", cli_heap, "--fds", false, "fd-opened fd-open" },
};

/* The recorder checks their values. */
static const struct passed_option {
	const char *recorder; /* NULL for any */
	const char *name;
	const char *value; /* NULL for a flag */
	const char *help;
	char letter;
} passed_options[] = {
	{ NULL, "wait", NULL, "Measure until each command's descendants have ended too", 0 },
	{ "count", "toggle-collect", "GLOB", "Count only within these functions", 0 },
	{ "count", "instr-atstart", "yes|no", "With no, count only once the program starts it", 0 },
	{ "count", "collect-atstart", "yes|no", "With no, count only once a thread toggles it", 0 },
	{ "count", "serial-threads", NULL, "Count with threads running in a fixed order", 0 },
	{ "count", "cpu-model", "MODEL", "The processor to count for: x86-64-v3 or x86-64-v2", 0 },
	{ "count", "stacks", NULL, "Count by whole calling context; --focus and --exclude imply it",
	  0 },
	{ "count", "cache", NULL, "Simulate the caches, even if the metric does not need it", 0 },
	{ "count", "branches", NULL, "Simulate branch prediction, likewise", 0 },
	{ "count", "I1", "SIZE,WAYS,LINE", "The simulated instruction cache", 0 },
	{ "count", "D1", "SIZE,WAYS,LINE", "The simulated data cache", 0 },
	{ "count", "LL", "SIZE,WAYS,LINE", "The simulated last-level cache", 0 },
	{ "record", "frequency", "HZ", "With -m cpu, the samples in each second", 'F' },
	{ "record", "capture", "KIND", "With -m cpu, how stacks are taken: bpf, perf or timer", 0 },
};

struct passed_value {
	gboolean is_set;
	char **texts;
};

void compare_engine_deinit(struct compare_engine *engine)
{
	for (size_t i = 0; engine->passed && i < G_N_ELEMENTS(passed_options); i++)
		g_strfreev(engine->passed[i].texts);
	g_free(engine->passed);
	g_free(engine->seed);
	g_clear_pointer(&engine->arguments, g_ptr_array_unref);
}

void compare_engine_add_options(struct compare_engine *engine, GOptionContext *parser)
{
	GOptionEntry entries[G_N_ELEMENTS(passed_options) + 3] = {
		{ "no-reproducible", 0, 0, G_OPTION_ARG_NONE, &engine->is_free_running,
		  "Count with the real processor and real randomness", NULL },
		{ "seed", 0, 0, G_OPTION_ARG_FILENAME, &engine->seed,
		  "Derive all runs' random bytes from this (a fresh seed for each pair)", "TEXT" },
	};
	engine->passed = g_new0(struct passed_value, G_N_ELEMENTS(passed_options));
	for (size_t i = 0; i < G_N_ELEMENTS(passed_options); i++) {
		const struct passed_option *option = &passed_options[i];
		struct passed_value *value = &engine->passed[i];
		entries[i + 2] = (GOptionEntry){
			.long_name = option->name,
			.short_name = option->letter,
			.arg = option->value ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_NONE,
			.arg_data = option->value ? (void *)&value->texts : &value->is_set,
			.description = option->help,
			.arg_description = option->value,
		};
	}
	g_option_context_add_main_entries(parser, entries, NULL);
}

static const struct metric_family *find_family(const char *metric, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		g_auto(GStrv) names = g_strsplit(families[i].metrics, " ", -1);
		if (g_strv_contains((const char *const *)names, metric))
			return &families[i];
		g_string_append_printf(known, " %s", families[i].metrics);
	}
	error_set(error, 0, "cannot use -m %s: the metrics are%s", metric, known->str);
	return NULL;
}

static void add_flag(struct compare_engine *engine, const char *flag)
{
	g_ptr_array_add(engine->arguments, g_strdup(flag));
}

static void add_values(struct compare_engine *engine, const char *name, char **texts)
{
	for (; texts && *texts; texts++)
		g_ptr_array_add(engine->arguments, g_strdup_printf("--%s=%s", name, *texts));
}

static bool pass_options(struct compare_engine *engine, const char *recorder, const char *metric,
			 GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(passed_options); i++) {
		const struct passed_option *option = &passed_options[i];
		const struct passed_value *value = &engine->passed[i];
		if (!value->is_set && !value->texts)
			continue;
		if (option->recorder && !g_str_equal(option->recorder, recorder))
			return error_set(
				error, 0,
				"cannot use --%s: it is an option of tally %s, and %s is measured by tally %s; see -m",
				option->name, option->recorder, metric, recorder);
		if (value->is_set)
			g_ptr_array_add(engine->arguments, g_strconcat("--", option->name, NULL));
		add_values(engine, option->name, value->texts);
	}
	return true;
}

static bool check_seed(const struct compare_engine *engine, GError **error)
{
	if (engine->seed && !engine->takes_seed)
		return error_set(
			error, 0,
			"cannot use --seed: only the metrics of tally count, without --no-reproducible, fix random bytes");
	return !engine->seed || *engine->seed ||
	       error_set(error, 0, "cannot use --seed: it is empty");
}

bool compare_engine_choose(struct compare_engine *engine, const struct selection *selection,
			   GError **error)
{
	const char *metric = selection->metric ?: "instructions";
	const struct metric_family *family = find_family(metric, error);
	if (!family)
		return false;
	engine->run = family->run;
	engine->is_noisy = family->is_noisy;
	engine->takes_seed = family->run == cli_count && !engine->is_free_running;
	if (!check_seed(engine, error))
		return false;
	engine->arguments = g_ptr_array_new_with_free_func(g_free);
	add_flag(engine, family->recorder);
	if (family->flag)
		add_flag(engine, family->flag);
	if (engine->takes_seed)
		add_flag(engine, "--reproducible");
	/* From call arcs alone, what lies under a function is only an estimate. */
	if (family->run == cli_count && (selection->filter.focus || selection->filter.exclude))
		add_flag(engine, "--stacks");
	add_values(engine, "debug-dir", selection->debug.folders);
	return pass_options(engine, family->recorder, metric, error);
}
