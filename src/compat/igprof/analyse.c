/* igprof-analyse: IgProf's reports, from its dumps or from any other profile. */
#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/compat.h"
#include "compat/flags.h"
#include "compat/igprof/report.h"
#include "formats/load.h"
#include "query/estimate.h"
#include "query/interpreters.h"
#include "render/caveats.h"

/* An end that is 0 is open. */
struct bounds {
	int64_t least;
	int64_t most;
};

struct options {
	GPtrArray *files;
	const char *counter;
	const char *value;
	const char *baseline;
	bool relative;
	bool verbose;
	bool text, sqlite, json, tree;
	int64_t top;
	struct bounds values, calls, averages;
	struct igprof_name_options names;
	struct igprof_columns columns;
};

/* One profile, or the baseline. */
struct input {
	char *const *paths;
	struct profile *profile;
	struct query *query;
	struct igprof_counter counter;
	bool peak;
};

static void input_deinit(struct input *input)
{
	g_clear_pointer(&input->query, query_free);
	g_clear_pointer(&input->profile, profile_free);
}

static enum flags_result parse_options(struct options *options, int argc, char **argv,
				       GError **error)
{
	const char *filters = "choose stacks with tally report --focus or --exclude, or merge "
			      "functions with -mr";
	const char *pages = "Tally keeps no addresses of blocks; -r MEM_LIVE shows who holds them";
	struct igprof_name_options *names = &options->names;
	const struct flag flags[] = {
		{ "-r", "--report", FLAG_TEXT, &options->counter, "COUNTER",
		  "What to report; the default is the file's first" },
		{ NULL, "--value", FLAG_TEXT, &options->value, "normal|peak",
		  "Report values, or their peaks" },
		{ "-d", "--demangle", FLAG_SWITCH, &names->demangle, NULL, "Demangle names" },
		{ "-g", "--gdb", FLAG_SWITCH, &names->resolve, NULL,
		  "Look up missing names in the programs and libraries" },
		{ "-v", "--verbose", FLAG_SWITCH, &options->verbose, NULL, "Show progress" },
		{ "-c", "--calls", FLAG_SWITCH, &options->columns.calls, NULL,
		  "Show calls, as for all MEM_ counters" },
		{ "-p", "--paths", FLAG_SWITCH, &options->columns.paths, NULL,
		  "Show numbers of distinct stacks" },
		{ "-l", "--libs", FLAG_SWITCH, &options->columns.libraries, NULL,
		  "Show each function's file" },
		{ "-nf", "--no-filter", FLAG_SWITCH, &names->no_filter, NULL,
		  "Keep the frames of allocators and of the profiler" },
		{ "-ml", "--merge-libraries", FLAG_SWITCH, &names->merge_libraries, NULL,
		  "Report on files in place of functions" },
		{ "-mr", "--merge-regexp", FLAG_LIST, names->substitutions, "s/REGEX/NAME/",
		  "Rename and merge functions, by name or by file" },
		{ "-ma", "--merge-ancestors", FLAG_TEXT, &names->ancestry, "A>B/NAME",
		  "Rename B where it runs below A" },
		{ "-b", "--baseline", FLAG_TEXT, &options->baseline, "FILE",
		  "Subtract this profile" },
		{ "-D", "--diff-mode", FLAG_SWITCH, &options->relative, NULL,
		  "List all changes, in percent of the baseline" },
		{ "-mc", "--min-count-value", FLAG_NUMBER, &options->values.least, "N",
		  "Only stacks with at least this value" },
		{ "-Mc", "--max-count-value", FLAG_NUMBER, &options->values.most, "N",
		  "Only stacks with at most this value" },
		{ "-mf", "--min-calls-value", FLAG_NUMBER, &options->calls.least, "N",
		  "Only stacks with at least N calls" },
		{ "-Mf", "--max-calls-value", FLAG_NUMBER, &options->calls.most, "N",
		  "Only stacks with at most N calls" },
		{ NULL, "--min-average-value", FLAG_NUMBER, &options->averages.least, "N",
		  "Only stacks with at least this value a call" },
		{ "-Ma", "--max-average-value", FLAG_NUMBER, &options->averages.most, "N",
		  "Only stacks with at most this value a call" },
		{ "-t", "--text", FLAG_SWITCH, &options->text, NULL, "Print tables (the default)" },
		{ "-s", "--sqlite", FLAG_SWITCH, &options->sqlite, NULL, "Print SQL for sqlite3" },
		{ "-js", "--json", FLAG_SWITCH, &options->json, NULL, "Print JSON" },
		{ "-tn", "--top", FLAG_NUMBER, &options->top, "N", "Print the N costliest stacks" },
		{ "-T", "--tree", FLAG_SWITCH, &options->tree, NULL, "Print the call tree" },
		{ "-f", "--filter", FLAG_REFUSED, NULL, NULL, filters },
		{ "-F", "--filter-file", FLAG_REFUSED, NULL, NULL, filters },
		{ "-lf", "--list-filters", FLAG_REFUSED, NULL, NULL, filters },
		{ "-C", "--callgrind", FLAG_REFUSED, NULL, NULL,
		  "use tally export --format callgrind" },
		{ "-o", "--order", FLAG_REFUSED, NULL, NULL, "use tally report --sort" },
		{ NULL, "--dump-allocations", FLAG_REFUSED, NULL, NULL, pages },
		{ NULL, "--show-pages", FLAG_REFUSED, NULL, NULL, pages },
		{ NULL, "--show-page-ranges", FLAG_REFUSED, NULL, NULL, pages },
		{ NULL, "--show-locality-metrics", FLAG_REFUSED, NULL, NULL, pages },
		{ 0 },
	};
	const struct flags_syntax syntax = {
		.usage = "[OPTION...] FILE...\n\nReports on IgProf's dumps, or on any profile that "
			 "Tally reads. Several are added up.",
		.flags = flags,
	};
	return flags_parse(&syntax, argc, argv, options->files, error);
}

static bool check_options(const struct options *options, GError **error)
{
	if (!options->files->pdata[0])
		return error_set(error, 0, "name a dump or profile to read; see %s --help",
				 g_get_prgname());
	if (options->relative && !options->baseline)
		return error_set(error, 0, "-D needs a baseline; add -b FILE");
	if (options->sqlite + options->json + (options->top > 0) + options->tree > 1 ||
	    (options->text && (options->sqlite || options->json)))
		return error_set(error, 0,
				 "choose one of --text, --sqlite, --json, --top and --tree");
	return cli_parse_choice("--value", options->value,
				(const char *[]){ "normal", "peak", NULL }, error) >= 0;
}

/* Sets the counter, and the query's metric to its value. `name` may be a metric's, or NULL. */
static bool choose_counter(struct input *input, const char *name, GError **error)
{
	struct query *query = input->query;
	const struct igprof_counter *known = name ? igprof_counter_find(name) : NULL;
	uint32_t metric =
		name ? profile_find_metric(input->profile, known ? known->value : name) : 1;
	query->metric = metric ?: 1;
	g_autoptr(GArray) counters = igprof_counters_of(query);
	input->counter = g_array_index(counters, struct igprof_counter, 0);
	if (metric)
		return true;
	g_autoptr(GString) names = g_string_new(NULL);
	for (size_t i = 0; i < counters->len; i++)
		g_string_append_printf(names, "%s%s", i ? ", " : "",
				       g_array_index(counters, struct igprof_counter, i).name);
	return error_set(error, 0, "%s has no counter %s; it has %s", input->paths[0], name,
			 names->str);
}

static bool open_input(struct input *input, const struct options *options, const char *counter,
		       GError **error)
{
	for (char *const *path = input->paths; options->verbose && *path; path++)
		cli_say("reading %s", *path);
	if (!(input->profile = load_files_with(input->paths, LOAD_MANGLED, error)))
		return false;
	interpreters_fold(input->profile);
	if (!(input->query = query_new(input->profile, NULL, NULL, error)) ||
	    !choose_counter(input, counter, error))
		return false;
	const char *peak = input->counter.peak;
	if (input->peak && peak && !profile_find_metric(input->profile, peak))
		return error_set(error, 0, "%s has no peaks for %s", input->paths[0],
				 input->counter.name);
	estimate_stacks(input->query, ESTIMATE_ALL_METRICS);
	struct summary summary;
	summary_compute(input->query, &summary);
	g_autoptr(GPtrArray) caveats = caveats_new(input->query, &summary);
	cli_say_all("", caveats);
	return true;
}

static bool within(const struct bounds *bounds, int64_t number)
{
	return (!bounds->least || number >= bounds->least) &&
	       (!bounds->most || number <= bounds->most);
}

static bool passes(const struct options *options, const struct igprof_reading *reading)
{
	return within(&options->values, reading->value) &&
	       within(&options->calls, reading->count) &&
	       (reading->count <= 0 || within(&options->averages, reading->value / reading->count));
}

static void add_input(struct igprof_tree *tree, enum igprof_side side, const struct input *input,
		      const struct options *options)
{
	SCOPED(igprof_readings) readings = { .tick_ns = tree->tick_ns };
	igprof_readings_init(&readings, input->query, &input->counter);
	for (uint32_t id = 0; id < profile_count(input->profile, PROFILE_STACKS); id++) {
		struct igprof_reading *reading = &readings.by_stack[id];
		if (input->peak)
			reading->value = reading->peak;
		if (!passes(options, reading))
			*reading = (struct igprof_reading){ 0 };
	}
	AUTO(igprof_symbols) symbols = igprof_symbols_new(input->profile);
	if (options->names.resolve)
		igprof_symbols_drop_changed(symbols);
	cli_say_all("warning: ", input->profile->warnings);
	igprof_tree_add(tree, side, input->profile, symbols, &readings);
}

static void print_report(const struct igprof_tree *tree, const struct options *options)
{
	if (options->top) {
		igprof_print_top(tree, options->top);
		return;
	}
	if (options->tree) {
		igprof_print_tree(tree);
		return;
	}
	AUTO(igprof_graph) graph = igprof_graph_new(tree, options->relative);
	struct igprof_columns columns = options->columns;
	columns.calls |= g_str_has_prefix(tree->counter, "MEM_");
	if (options->sqlite)
		igprof_print_sql(graph);
	else if (options->json)
		igprof_print_json(graph);
	else
		igprof_print_text(graph, &columns);
}

static bool analyse(const struct options *options, GError **error)
{
	AUTO(igprof_names) names = igprof_names_new(&options->names, error);
	/* IgProf's manual gives this name to --value peak. */
	bool named_peak = !g_strcmp0(options->counter, "MEM_LIVE_PEAK");
	SCOPED(input)
	current = {
		.paths = (char *const *)options->files->pdata,
		.peak = named_peak || !g_strcmp0(options->value, "peak"),
	};
	if (!names ||
	    !open_input(&current, options, named_peak ? "MEM_LIVE" : options->counter, error))
		return false;
	AUTO(igprof_tree) tree = igprof_tree_new(names, current.counter.name);
	add_input(tree, IGPROF_CURRENT, &current, options);

	char *baseline_paths[] = { (char *)options->baseline, NULL };
	SCOPED(input) baseline = { .paths = baseline_paths, .peak = current.peak };
	if (options->baseline) {
		const struct igprof_counter *known = igprof_counter_find(current.counter.name);
		bool usual = known && g_str_equal(known->value, current.counter.value);
		if (!open_input(&baseline, options, usual ? known->name : current.counter.value,
				error))
			return false;
		add_input(tree, IGPROF_BASELINE, &baseline, options);
	}
	igprof_tree_finish(tree);
	if (options->verbose)
		cli_say("reporting %s on %u call paths", tree->counter, tree->nodes.count - 2);
	print_report(tree, options);
	return true;
}

int compat_igprof_analyse(int argc, char **argv)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new();
	g_autoptr(GPtrArray) substitutions = g_ptr_array_new();
	struct options options = { .files = files, .names.substitutions = substitutions };
	g_autoptr(GError) error = NULL;
	enum flags_result result = parse_options(&options, argc, argv, &error);
	if (result == FLAGS_FAILED ||
	    (result == FLAGS_PARSED &&
	     (!check_options(&options, &error) || !analyse(&options, &error))))
		return cli_fail(error);
	return cli_finish_output(CLI_SUCCESS);
}
