#include "cli/options/diff.h"

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "cli/options/width.h"

#define DEFAULT_ROWS 25

/* Lines, addresses and CPUs do not stay the same from one build or run to the next. */
const char *const diff_groupings[] = { "function", "image",   "file",	 "process",
				       "thread",   "program", "command", NULL };

void diff_options_deinit(struct diff_options *options)
{
	g_free(options->by_text);
	g_free(options->format_text);
	g_free(options->sort);
	g_free(options->min_share);
	g_free(options->count);
	g_free(options->fail_over);
}

void diff_options_add(struct diff_options *options, GOptionContext *parser)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "fail-over", 0, 0, text, &options->fail_over,
		  "Give a verdict: fail if the total grew by more than this", "PERCENT" },
		{ "ignore-warnings", 0, 0, G_OPTION_ARG_NONE, &options->ignores_warnings,
		  "Give a verdict even if a gap in a profile could change it", NULL },
		{ "by", 0, 0, text, &options->by_text,
		  "function (the default), image, file, process, thread, program or command",
		  "WHAT" },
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
	g_option_context_add_main_entries(parser, entries, NULL);
	width_add_options(parser);
}

bool diff_options_understand(struct diff_options *options, GError **error)
{
	static const char *const formats[] = { "text", "json", "markdown", NULL };
	static const char *const order_names[] = { "self", "total", "name", NULL };
	static const enum row_order orders[] = { ORDER_SELF, ORDER_TOTAL, ORDER_NAME };

	struct row_limits *limits = &options->limits;
	if (!options->takes_labels &&
	    cli_parse_choice("--by", options->by_text, diff_groupings, error) < 0)
		return false;
	int format = cli_parse_choice("--format", options->format_text, formats, error);
	int order = format < 0 ? -1 : cli_parse_choice("--sort", options->sort, order_names, error);
	if (order < 0 || !cli_parse_count("-n", options->count, &limits->max_count, error) ||
	    !cli_parse_share("--min-share", options->min_share, &limits->min_share, error) ||
	    !cli_parse_share("--fail-over", options->fail_over, &options->rules.limit, error))
		return false;
	options->rules.has_limit = options->fail_over;
	options->rules.ignores_gaps = options->ignores_warnings;
	options->by = grouping_parse(options->by_text, diff_groupings);
	options->format = format;
	limits->order = orders[order];
	options->all |= format == FORMAT_JSON;
	if (!options->all && !options->count && !options->min_share)
		limits->max_count = DEFAULT_ROWS;
	return true;
}

int diff_options_print(const struct diff_options *options, struct diff *diff, GPtrArray *caveats,
		       struct judgement judgement)
{
	diff_limit(diff, &options->limits, options->all);
	diff_add_caveats(diff, caveats);
	struct diff_report report = { .diff = diff,
				      .caveats = caveats,
				      .judgement = judgement,
				      .limit = options->rules.limit };
	struct terminal terminal = width_terminal();
	if (options->format == FORMAT_JSON)
		diff_print_json(&report, stdout);
	else if (options->format == FORMAT_MARKDOWN)
		diff_print_markdown(&report, &terminal);
	else
		diff_print_text(&report, &terminal);

	enum verdict verdict = judgement.verdict;
	if (!options->fail_over || verdict == VERDICT_PASS)
		return cli_finish_output(CLI_SUCCESS);
	return cli_finish_output(verdict == VERDICT_FAIL ? CLI_FAILED_VERDICT : CLI_INCONCLUSIVE);
}
