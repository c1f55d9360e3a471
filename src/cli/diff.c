/* tally diff: shows what changed between two profiles. */
#include "render/diff.h"

#include "cli/cli.h"
#include "cli/selection.h"
#include "query/align.h"

#define DEFAULT_ROWS 25

enum diff_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_MARKDOWN,
};

struct diff_options {
	/* As typed. */
	char *by_text;
	char *format_text;
	char *sort;
	char *min_share;
	char *count;
	char *fail_over;
	char *jitter_text;
	gboolean all;
	/* As understood. */
	enum grouping by;
	enum diff_format format;
	struct row_limits limits;
	double limit;
	double jitter;
};

static void diff_options_deinit(struct diff_options *options)
{
	g_free(options->by_text);
	g_free(options->format_text);
	g_free(options->sort);
	g_free(options->min_share);
	g_free(options->count);
	g_free(options->fail_over);
	g_free(options->jitter_text);
}

static GOptionContext *describe_options(struct diff_options *options)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "fail-over", 0, 0, text, &options->fail_over,
		  "Give a verdict: fail if the total grew by more than this", "PERCENT" },
		{ "jitter", 0, 0, text, &options->jitter_text,
		  "How much the machine's speed varies between runs (10% for times)", "PERCENT" },
		{ "by", 0, 0, text, &options->by_text,
		  "function (the default), image, file, process or thread", "WHAT" },
		{ "format", 0, 0, text, &options->format_text,
		  "text (the default), json or markdown", "FORMAT" },
		{ "sort", 0, 0, text, &options->sort,
		  "By the change in self or in total, or by name", "KEY" },
		{ "limit", 'n', 0, text, &options->count, "Show at most N rows (text shows 25)",
		  "N" },
		{ "min-share", 0, 0, text, &options->min_share,
		  "Hide changes below this share of the whole; also --threshold", "PERCENT" },
		{ "threshold", 0, G_OPTION_FLAG_HIDDEN, text, &options->min_share, NULL, NULL },
		{ "all", 0, 0, G_OPTION_ARG_NONE, &options->all, "Show all rows, as JSON does",
		  NULL },
		{ 0 },
	};
	return cli_options_new(
		"OLD NEW",
		"Shows how the cost changed from one profile to another, in all and by function.\n"
		"It compares amounts, not shares, and marks with ~ what noise can explain.",
		"Exit status: 0 for a pass or with no --fail-over, 1 for a fail, 2 for an error,\n"
		"3 if the verdict is inconclusive.\n\n"
		"Examples:\n"
		"  tally diff profile.tally.old profile.tally\n"
		"  tally diff --fail-over 2% --format markdown main.tally branch.tally\n"
		"  tally diff --focus parse --sort total before.tally after.tally\n",
		entries);
}

static bool understand_options(struct diff_options *options, GError **error)
{
	static const char *const formats[] = { "text", "json", "markdown", NULL };
	static const char *const order_names[] = { "self", "total", "name", NULL };
	static const enum row_order orders[] = { ORDER_SELF, ORDER_TOTAL, ORDER_NAME };
	/* Lines, addresses and CPUs do not stay the same from one build or run to the next. */
	static const char *const by_names[] = { "function", "image",  "file",
						"process",  "thread", NULL };
	static const enum grouping groupings[] = { BY_FUNCTION, BY_IMAGE, BY_FILE, BY_PROCESS,
						   BY_THREAD };

	struct row_limits *limits = &options->limits;
	int by = cli_parse_choice("--by", options->by_text, by_names, error);
	int format =
		by < 0 ? -1 : cli_parse_choice("--format", options->format_text, formats, error);
	int order = format < 0 ? -1 : cli_parse_choice("--sort", options->sort, order_names, error);
	if (order < 0 || !cli_parse_count("-n", options->count, &limits->max_count, error) ||
	    !cli_parse_share("--min-share", options->min_share, &limits->min_share, error) ||
	    !cli_parse_share("--jitter", options->jitter_text, &options->jitter, error) ||
	    !cli_parse_share("--fail-over", options->fail_over, &options->limit, error))
		return false;
	options->by = groupings[by];
	options->format = format;
	limits->order = orders[order];
	options->all |= format == FORMAT_JSON;
	if (!options->all && !options->count && !options->min_share)
		limits->max_count = DEFAULT_ROWS;
	return true;
}

static int print_diff(struct diff *diff, GPtrArray *caveats, const struct diff_options *options)
{
	diff_limit(diff, &options->limits, options->all);
	diff_add_caveats(diff, caveats);
	enum verdict verdict =
		options->fail_over ? diff_verdict(diff, options->limit) : VERDICT_NONE;
	struct diff_report report = { diff, caveats, verdict, options->limit };
	struct terminal terminal = terminal_for(stdout);
	if (options->format == FORMAT_JSON)
		diff_print_json(&report, stdout);
	else if (options->format == FORMAT_MARKDOWN)
		diff_print_markdown(&report, stdout);
	else
		diff_print_text(&report, &terminal);

	if (verdict == VERDICT_NONE || verdict == VERDICT_PASS)
		return CLI_SUCCESS;
	return verdict == VERDICT_FAIL ? CLI_FAILED_VERDICT : CLI_INCONCLUSIVE;
}

static struct query *open_side(struct selection *selection, struct profile *profile,
			       const char *path, GError **error)
{
	struct query *query = query_new(profile, selection->metric, &selection->filter, error);
	g_prefix_error(error, "cannot compare %s: ", path);
	return query;
}

/* A run that did not start, or a mistyped filter, must not pass as an improvement. */
static bool check_measured(const struct diff *diff, const char *new_path, GError **error)
{
	const struct summary *old = &diff->old.summary;
	const struct summary *new = &diff->new.summary;
	const struct query *query = diff->new.query;
	/* A level of zero is a result: nothing is left. */
	if (query_rule(query) == METRIC_LEVEL)
		return true;
	if (!old->magnitude && !new->magnitude && query_filters_anything(query))
		return error_set(
			error, 0,
			"cannot give a verdict: nothing in either profile passes the filters");
	if (old->unfiltered_total && !new->unfiltered_total && query->metric == 1)
		return error_set(
			error, 0,
			"cannot give a verdict: %s has no %s at all; check that its program ran",
			new_path, profile_metric(query->profile, query->metric)->name);
	return true;
}

int cli_diff(int argc, char **argv)
{
	SCOPED(diff_options) options = { .jitter = DIFF_CHOOSE_JITTER };
	SCOPED(selection) selection = { 0 };
	g_autoptr(GOptionContext) parser = describe_options(&options);
	selection_add_options(&selection, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error) ||
	    !understand_options(&options, &error))
		return cli_fail(error);
	if (argc != 2) {
		cli_say("diff needs two profiles, OLD and NEW; see tally diff --help");
		return CLI_ERROR;
	}
	struct profile *before = selection_load(&selection, (char *[]){ argv[0], NULL }, &error);
	struct profile *after =
		before ? selection_load(&selection, (char *[]){ argv[1], NULL }, &error) : NULL;
	if (!after)
		return cli_fail(error);
	g_autoptr(GPtrArray) caveats = g_ptr_array_new_with_free_func(g_free);
	align_images(before, after, caveats);
	AUTO(query) old = open_side(&selection, before, argv[0], &error);
	AUTO(query) new = old ? open_side(&selection, after, argv[1], &error) : NULL;
	AUTO(diff) diff = new ? diff_new(old, new, options.by, options.jitter, &error) : NULL;
	selection_warn(&selection);
	if (!diff)
		return cli_fail(error);
	if (options.fail_over && !check_measured(diff, argv[1], &error))
		return cli_fail(error);
	return cli_finish_output(print_diff(diff, caveats, &options));
}
