/* `callgrind_annotate`: its options, and its choice of a file and of events. */
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/callgrind/report.h"
#include "compat/compat.h"
#include "compat/flags.h"
#include "formats/callgrind/export.h"
#include "formats/load.h"
#include "query/interpreters.h"

#define DEFAULT_CONTEXT 8

struct arguments {
	const char *show, *sort, *threshold, *shares, *automatic, *inclusive, *tree;
	bool wants_version;
};

static enum flags_result parse(struct arguments *arguments, struct callgrind_report *report,
			       int argc, char **argv, GPtrArray *operands, GError **error)
{
	const struct flag flags[] = {
		{ NULL, "--show", FLAG_TEXT, &arguments->show, "A,B,C",
		  "Show only these events (all)" },
		{ NULL, "--sort", FLAG_TEXT, &arguments->sort, "A[:PERCENT],B",
		  "Sort by these events, each with its own threshold if any has one" },
		{ NULL, "--threshold", FLAG_TEXT, &arguments->threshold, "PERCENT",
		  "List functions until they cover this much of the first sort event (99)" },
		{ NULL, "--show-percs", FLAG_TEXT, &arguments->shares, "yes|no",
		  "Show each count's share of the total (yes)" },
		{ NULL, "--inclusive", FLAG_TEXT, &arguments->inclusive, "yes|no",
		  "Add the cost of its calls to each function (no)" },
		{ NULL, "--tree", FLAG_TEXT, &arguments->tree, "WHICH",
		  "Show each function with none, caller, calling or both (none)" },
		{ NULL, "--auto", FLAG_TEXT, &arguments->automatic, "yes|no",
		  "Annotate the source of every listed function (yes)" },
		{ NULL, "--context", FLAG_NUMBER, &report->context, "N",
		  "Show N lines around each annotated one (8)" },
		{ "-I", "--include", FLAG_LIST, report->folders, "DIR",
		  "Look for source files in DIR too" },
		{ NULL, "--version", FLAG_SWITCH, &arguments->wants_version, NULL,
		  "Show the version" },
		{ 0 },
	};
	const struct flags_syntax syntax = { "[OPTION...] [PROFILE [SOURCE...]]", flags,
					     .joins_short_values = true };
	return flags_parse(&syntax, argc, argv, operands, error);
}

static bool parse_percentage(const char *option, const char *text, double *percentage,
			     GError **error)
{
	char *end;
	*percentage = g_ascii_strtod(text, &end);
	return (end != text && !end[*end == '%'] && *percentage >= 0 && *percentage <= 100) ||
	       error_set(error, 0, "cannot use %s in %s: expected a percentage from 0 to 100", text,
			 option);
}

static bool understand(const struct arguments *arguments, struct callgrind_report *report,
		       bool *is_inclusive, GError **error)
{
	static const char *const trees[] = { "none", "caller", "calling", "both", NULL };
	int tree = cli_parse_choice("--tree", arguments->tree, trees, error);
	report->shows_callers = tree & 1;
	report->shows_callees = tree & 2;
	report->context = MIN(report->context, INT32_MAX);
	return tree >= 0 &&
	       cli_parse_answer("--inclusive", arguments->inclusive, is_inclusive, error) &&
	       cli_parse_answer("--auto", arguments->automatic, &report->annotates_all, error) &&
	       cli_parse_answer("--show-percs", arguments->shares, &report->shows_shares, error) &&
	       parse_percentage("--threshold", arguments->threshold ?: "99", report->thresholds,
				error);
}

/* A run with separate threads leaves the file without a suffix empty. */
static char *find_default_file(GError **error)
{
	static const char *const patterns[] = { "callgrind.out*", "cachegrind.out*",
						CLI_DEFAULT_FILE };
	char *path = NULL;
	for (size_t i = 0; !path && i < G_N_ELEMENTS(patterns); i++) {
		glob_t found = { 0 };
		glob(patterns[i], 0, NULL, &found);
		struct stat status;
		for (size_t j = 0; !path && j < found.gl_pathc; j++) {
			if (!stat(found.gl_pathv[j], &status) && status.st_size)
				path = g_strdup(found.gl_pathv[j]);
		}
		globfree(&found);
	}
	if (path)
		printf("Reading data from '%s'...\n", path);
	else
		error_set(error, 0,
			  "this folder has no callgrind.out*, cachegrind.out* or " CLI_DEFAULT_FILE
			  " with anything in it; name a profile");
	return path;
}

/* A maximum is left out, since every table adds up. */
static bool name_events(struct callgrind_report *report, GError **error)
{
	const struct profile *profile = report->query->profile;
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		const struct metric *metric = profile_metric(profile, id);
		g_ptr_array_add(report->event_names,
				callgrind_event_name(metric->name, report->event_names));
		if (metric->rule != METRIC_MAXIMUM)
			report->recorded.indices[report->recorded.count++] = id - 1;
	}
	return report->recorded.count ||
	       error_set(error, 0, "%s has no metric that adds up; use tally report", report->path);
}

/* An event goes by its metric's name too. */
static bool add_event(const struct callgrind_report *report, const char *option, const char *name,
		      struct callgrind_events_list *list, GError **error)
{
	if (list->count == PROFILE_MAX_METRICS)
		return error_set(error, 0, "%s has more events than the limit of %d", option,
				 PROFILE_MAX_METRICS);
	g_autoptr(GString) known = g_string_new(NULL);
	for (size_t i = 0; i < report->recorded.count; i++) {
		uint32_t index = report->recorded.indices[i];
		const char *event = report->event_names->pdata[index];
		if (g_str_equal(name, event) ||
		    g_str_equal(name, profile_metric(report->query->profile, index + 1)->name)) {
			list->indices[list->count++] = index;
			return true;
		}
		g_string_append_printf(known, " %s", event);
	}
	return error_set(error, 0, "%s names the event %s, but %s has only%s", option, name,
			 report->path, known->str);
}

static bool choose_shown(struct callgrind_report *report, const char *text, GError **error)
{
	g_auto(GStrv) names = g_strsplit(text ?: "", ",", -1);
	if (!*names)
		report->shown = report->recorded;
	for (char **name = names; *name; name++) {
		if (!add_event(report, "--show", *name, &report->shown, error))
			return false;
	}
	return true;
}

static bool choose_sorted(struct callgrind_report *report, const char *text, GError **error)
{
	g_auto(GStrv) names = g_strsplit(text ?: "", ",", -1);
	if (!*names)
		report->sorted = report->recorded;
	if (text && strchr(text, ':'))
		report->thresholds[0] = 0;
	for (size_t i = 0; names[i]; i++) {
		char *threshold = names[i];
		if (!add_event(report, "--sort", strsep(&threshold, ":"), &report->sorted, error) ||
		    (threshold &&
		     !parse_percentage("--sort", threshold, &report->thresholds[i], error)))
			return false;
	}
	return true;
}

static bool print_report(struct callgrind_report report, const struct arguments *arguments,
			 GError **error)
{
	bool is_inclusive = false;
	if (!understand(arguments, &report, &is_inclusive, error))
		return false;
	g_autofree char *path = report.path ? g_strdup(report.path) : find_default_file(error);
	AUTO(profile)
	profile = path ? load_files_with((char *[]){ path, NULL }, LOAD_VERBATIM, error) : NULL;
	if (!profile)
		return false;
	interpreters_fold(profile);
	AUTO(query) query = query_new(profile, NULL, NULL, error);
	g_autoptr(GPtrArray) event_names = g_ptr_array_new_with_free_func(g_free);
	report.path = path;
	report.query = query;
	report.event_names = event_names;
	if (!query || !name_events(&report, error) ||
	    !choose_shown(&report, arguments->show, error) ||
	    !choose_sorted(&report, arguments->sort, error))
		return false;
	AUTO(callgrind_costs) costs = callgrind_costs_new(query, is_inclusive);
	report.costs = costs;
	cli_say_all("warning: ", profile->warnings);
	g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
	callgrind_report_functions(&report, files);
	return callgrind_report_sources(&report, files, error);
}

int compat_callgrind_annotate(int argc, char **argv)
{
	g_autoptr(GPtrArray) folders = g_ptr_array_new();
	g_autoptr(GPtrArray) operands = g_ptr_array_new();
	g_autoptr(GError) error = NULL;
	struct arguments arguments = { 0 };
	struct callgrind_report report = { .shows_shares = true,
					   .annotates_all = true,
					   .context = DEFAULT_CONTEXT,
					   .folders = folders };
	enum flags_result result = parse(&arguments, &report, argc, argv, operands, &error);
	if (result != FLAGS_PARSED)
		return result == FLAGS_HELPED ? CLI_SUCCESS : cli_fail(error);
	if (arguments.wants_version) {
		puts("callgrind_annotate-" COMPAT_VALGRIND_VERSION);
		return CLI_SUCCESS;
	}
	g_autoptr(GPtrArray) with_slashes = report.folders = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < folders->len; i++)
		g_ptr_array_add(with_slashes, g_build_filename(folders->pdata[i], "/", NULL));
	report.path = operands->pdata[0];
	report.named_sources = (char **)operands->pdata + (report.path != NULL);
	return print_report(report, &arguments, &error) ? cli_finish_output(CLI_SUCCESS)
							: cli_fail(error);
}
