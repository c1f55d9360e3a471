#include "cli/options/selection.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "cli/cli.h"
#include "cli/options/downloads.h"
#include "cli/options/width.h"
#include "fleet/address.h"
#include "text/suggestion.h"
#include "text/terminal.h"

void selection_add_store_options(struct selection *selection, GOptionContext *options)
{
	const GOptionEntry entries[] = {
		{ "since", 0, 0, G_OPTION_ARG_FILENAME, &selection->since,
		  "Only after this time (1.5s, 14:30:15.25) or mark; for a daemon or a store, 10m is ago",
		  "WHEN" },
		{ "until", 0, 0, G_OPTION_ARG_FILENAME, &selection->until,
		  "Only up to this time or mark", "WHEN" },
		{ "label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &selection->labels,
		  "For a store's URL in place of FILE: only this label; also KEY!=GLOB",
		  "KEY=GLOB" },
		{ 0 },
	};
	g_option_context_add_main_entries(options, entries, NULL);
}

void selection_add_options(struct selection *selection, GOptionContext *options)
{
	struct filter *filter = &selection->filter;
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionArg list = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionEntry entries[] = {
		{ "metric", 'm', 0, text, &selection->metric,
		  "What to measure; tally info lists the choices", "METRIC" },
		{ "pid", 0, 0, list, &selection->pids, "Only these processes", "PID,..." },
		{ "tid", 0, 0, list, &selection->tids, "Only these threads", "TID,..." },
		{ "process", 0, 0, list, &filter->processes, "Only processes of this name",
		  "GLOB" },
		{ "thread", 0, 0, list, &filter->threads, "Only threads of this name", "GLOB" },
		{ "cpu", 0, 0, list, &selection->cpus, "Only these CPUs, such as 0,4-7", "LIST" },
		{ "image", 0, 0, list, &filter->images,
		  "Only costs spent in this program or library itself", "GLOB" },
		{ "focus", 0, 0, list, &filter->focus, "Only stacks with a matching function",
		  "REGEX" },
		{ "exclude", 0, 0, list, &filter->exclude,
		  "Only stacks without a matching function", "REGEX" },
		{ 0 },
	};
	const GOptionEntry later_entries[] = {
		{ "at", 0, 0, text, &selection->at, "The figures at this mark: its name or number",
		  "MARK" },
		{ "span", 0, 0, list, &filter->spans, "Only the time inside spans of this name",
		  "GLOB" },
		{ "slowest", 0, 0, text, &selection->slowest,
		  "Only inside the slowest spans of each name: 1%, or a number", "AMOUNT" },
		{ "own", 0, 0, G_OPTION_ARG_NONE, &filter->shows_own,
		  "Charge each cost to the innermost frame of your own code", NULL },
		{ "own-code", 0, 0, list, &selection->regrouping.own_code,
		  "Count this image, source file or function as your own", "GLOB" },
		{ "library", 0, 0, list, &selection->regrouping.libraries,
		  "Count this image, source file or function as not your own", "GLOB" },
		{ "no-templates", 0, 0, G_OPTION_ARG_NONE, &selection->regrouping.merges_instances,
		  "Merge the instances of each template or generic", NULL },
		{ "rename", 0, 0, list, &selection->regrouping.renames,
		  "Replace in function names; equal results merge", "REGEX=TEXT" },
		{ "collapse-image", 0, 0, list, &selection->regrouping.collapsed_images,
		  "Show this library as one frame", "GLOB" },
		{ "collapse-recursion", 0, 0, G_OPTION_ARG_NONE,
		  &selection->regrouping.collapse_recursion, "Show repeated calls in a stack once",
		  NULL },
		{ "native", 0, 0, G_OPTION_ARG_NONE, &selection->regrouping.keeps_interpreters,
		  "Also show the frames of Python's interpreter", NULL },
		{ "debug-dir", 0, 0, list, &selection->debug.folders,
		  "Look here for debug files that the recording lacked", "DIR" },
		{ 0 },
	};
	g_option_context_add_main_entries(options, entries, NULL);
	selection_add_store_options(selection, options);
	g_option_context_add_main_entries(options, later_entries, NULL);
	selection->debug.listener = downloads_show;
}

struct query *selection_open(struct selection *selection, char *const *paths, GError **error)
{
	char *const usual[] = { CLI_DEFAULT_FILE, NULL };
	struct profile *profile = selection_load(selection, *paths ? paths : usual, NULL, error);
	if (!profile)
		return NULL;
	struct query *query = query_new(profile, selection->metric, &selection->filter, error);
	if (!query)
		selection_warn(selection);
	return query;
}

static void repeat_option(GString *text, const char *option, char *const *values)
{
	for (; values && *values; values++) {
		g_autofree char *quoted = terminal_quote(*values);
		g_string_append_printf(text, "%s %s", option, quoted);
	}
}

/* All options but the metric. */
static char *repeat_filters(const struct selection *selection)
{
	const struct filter *filter = &selection->filter;
	GString *text = g_string_new(NULL);
	repeat_option(text, " --pid", selection->pids);
	repeat_option(text, " --tid", selection->tids);
	repeat_option(text, " --process", filter->processes);
	repeat_option(text, " --thread", filter->threads);
	repeat_option(text, " --cpu", selection->cpus);
	repeat_option(text, " --image", filter->images);
	repeat_option(text, " --focus", filter->focus);
	repeat_option(text, " --exclude", filter->exclude);
	repeat_option(text, " --since", (char *[]){ selection->since, NULL });
	repeat_option(text, " --until", (char *[]){ selection->until, NULL });
	repeat_option(text, " --at", (char *[]){ selection->at, NULL });
	repeat_option(text, " --span", filter->spans);
	repeat_option(text, " --slowest", (char *[]){ selection->slowest, NULL });
	repeat_option(text, " --label", selection->labels);
	repeat_option(text, " --rename", selection->regrouping.renames);
	repeat_option(text, " --collapse-image", selection->regrouping.collapsed_images);
	repeat_option(text, " --own-code", selection->regrouping.own_code);
	repeat_option(text, " --library", selection->regrouping.libraries);
	repeat_option(text, " --debug-dir", selection->debug.folders);
	if (filter->shows_own)
		g_string_append(text, " --own");
	if (selection->regrouping.merges_instances)
		g_string_append(text, " --no-templates");
	if (selection->regrouping.collapse_recursion)
		g_string_append(text, " --collapse-recursion");
	if (selection->regrouping.keeps_interpreters)
		g_string_append(text, " --native");
	return g_string_free(text, false);
}

static char *repeat_metric(const struct selection *selection)
{
	GString *text = g_string_new(NULL);
	repeat_option(text, " -m", (char *[]){ selection->metric, NULL });
	return g_string_free(text, false);
}

char *selection_repeat(const struct selection *selection)
{
	g_autofree char *metric = repeat_metric(selection);
	g_autofree char *filters = repeat_filters(selection);
	return g_strconcat(metric, filters, NULL);
}

void selection_set_suggestions(const struct selection *selection, char *const *paths)
{
	g_autoptr(GString) files = g_string_new(NULL);
	bool has_only_stores = *paths;
	for (; *paths; paths++) {
		g_autofree char *word = cli_quote_file(*paths);
		g_string_append_printf(files, " %s", word);
		has_only_stores &= address_is_url(*paths);
	}
	g_autoptr(GString) store = g_string_new(NULL);
	if (has_only_stores) {
		repeat_option(store, " --since", (char *[]){ selection->since, NULL });
		repeat_option(store, " --until", (char *[]){ selection->until, NULL });
		repeat_option(store, " --label", selection->labels);
	}
	g_autofree char *metric = repeat_metric(selection);
	g_autofree char *filters = repeat_filters(selection);
	g_autofree char *width = width_repeat();
	suggestion_set_given((struct given_words){ .metric = metric,
						   .selection = filters,
						   .store = store->str,
						   .width = width,
						   .files = files->str });
}

static void warn_of_unused(struct selection *selection, const char *option, char **rules,
			   const char *what)
{
	for (; rules && *rules; rules++) {
		if (g_hash_table_add(selection->settled, *rules))
			cli_say("warning: %s %s matches no %s", option, *rules, what);
	}
}

void selection_warn(struct selection *selection)
{
	if (!selection->profiles)
		return;
	for (size_t i = 0; i < selection->profiles->len; i++) {
		GPtrArray *warnings = ((struct profile *)selection->profiles->pdata[i])->warnings;
		for (size_t j = 0; j < warnings->len; j++) {
			if (g_hash_table_add(selection->settled, warnings->pdata[j]))
				cli_say("warning: %s", (const char *)warnings->pdata[j]);
		}
	}
	warn_of_unused(selection, "--rename", selection->regrouping.renames, "function");
	warn_of_unused(selection, "--own-code", selection->regrouping.own_code,
		       "image, source file or function");
	warn_of_unused(selection, "--library", selection->regrouping.libraries,
		       "image, source file or function");
	g_autofree char *images = g_strconcat("image", suggestion_is_possible() ? "; " : NULL,
					      suggestion("info"), " lists them", NULL);
	warn_of_unused(selection, "--collapse-image", selection->regrouping.collapsed_images,
		       images);
}

int cli_parse_choice(const char *option, const char *text, const char *const *choices,
		     GError **error)
{
	for (int i = 0; choices[i]; i++) {
		if (!text || g_str_equal(text, choices[i]))
			return i;
	}
	g_autofree char *all = g_strjoinv(", ", (char **)choices);
	error_set(error, 0, "cannot use %s %s: the choices are %s", option, text, all);
	return -1;
}

bool cli_parse_answer(const char *option, const char *text, bool *answer, GError **error)
{
	static const char *const answers[] = { "no", "yes", NULL };
	int choice = text ? cli_parse_choice(option, text, answers, error) : *answer;
	*answer = choice > 0;
	return choice >= 0;
}

bool cli_parse_share(const char *option, const char *text, double *share, GError **error)
{
	if (!text)
		return true;
	char *end;
	double percent = g_ascii_strtod(text, &end);
	if (end == text || (*end && !g_str_equal(end, "%")) || !isfinite(percent) || percent < 0)
		return error_set(error, 0, "cannot use %s %s: expected a percentage such as 2%%",
				 option, text);
	*share = percent / 100;
	return true;
}

bool cli_parse_count(const char *option, const char *text, size_t *count, GError **error)
{
	guint64 number = *count;
	if (text && !g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &number, NULL))
		return error_set(error, 0, "cannot use %s %s: expected a number from 1 up", option,
				 text);
	*count = number;
	return true;
}

void cli_say_all(const char *prefix, const GPtrArray *lines)
{
	for (size_t i = 0; i < lines->len; i++)
		cli_say("%s%s", prefix, (const char *)lines->pdata[i]);
}

int cli_finish_output(int status)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	cli_say("cannot write to standard output: %s", g_strerror(errno));
	return CLI_ERROR;
}
