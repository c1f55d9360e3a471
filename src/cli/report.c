/* tally report: shows where the cost is. */
#include "render/report.h"

#include "cli/cli.h"
#include "cli/options/limits.h"
#include "cli/options/selection.h"
#include "cli/options/width.h"
#include "cli/report_flame.h"
#include "cli/report_locks.h"
#include "cli/report_spans.h"
#include "query/vias.h"
#include "render/caveats.h"
#include "render/heap_summary.h"
#include "render/sharing.h"
#include "render/waits.h"

#define DEFAULT_ROWS 25
#define DEFAULT_LOCKS 10
#define ROWS_BELOW_SUMMARY 10
#define DEFAULT_TREE_SHARE 0.005

struct report_options {
	/* As typed. */
	char *by_text;
	char *format_text;
	struct limit_options typed;
	char *callers;
	char *zoom;
	gboolean flame;
	gboolean tree;
	gboolean spans;
	gboolean locks;
	gboolean all;
	/* As understood. */
	enum grouping by;
	enum report_format format;
	struct row_limits limits;
	bool has_usual_limits;
};

static void report_options_deinit(struct report_options *options)
{
	g_free(options->by_text);
	g_free(options->format_text);
	limit_options_deinit(&options->typed);
	g_free(options->callers);
	g_free(options->zoom);
}

static GOptionContext *describe_options(struct report_options *options)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionEntry entries[] = {
		{ "by", 0, 0, text, &options->by_text,
		  "function (the default), image, file, line, address, process, thread, cpu, program, command or host",
		  "WHAT" },
		{ "tree", 0, 0, G_OPTION_ARG_NONE, &options->tree,
		  "Show the call tree, from the roots down", NULL },
		{ "flame", 0, 0, G_OPTION_ARG_NONE, &options->flame,
		  "Draw a flame graph in the terminal", NULL },
		{ "zoom", 0, 0, text, &options->zoom, "Start the flame graph at this function",
		  "FUNCTION" },
		{ "callers", 0, 0, text, &options->callers,
		  "Show who calls a function and what it calls", "FUNCTION" },
		{ "spans", 0, 0, G_OPTION_ARG_NONE, &options->spans,
		  "Show how long calls took; with --slowest, what the slow ones did", NULL },
		{ "locks", 0, 0, G_OPTION_ARG_NONE, &options->locks,
		  "List contended locks, with their waiters and holders", NULL },
		{ "format", 0, 0, text, &options->format_text, "text (the default), json or csv",
		  "FORMAT" },
		{ "sort", 0, 0, text, &options->typed.sort,
		  "self, total, calls, name or rss-growth", "KEY" },
		{ "limit", 'n', 0, text, &options->typed.count,
		  "Show at most N rows (text shows 25)", "N" },
		{ "min-share", 0, 0, text, &options->typed.min_share,
		  "Hide rows below this share (a text tree hides 0.5%); also --threshold",
		  "PERCENT" },
		{ "threshold", 0, G_OPTION_FLAG_HIDDEN, text, &options->typed.min_share, NULL,
		  NULL },
		{ "cumulative", 0, 0, text, &options->typed.cumulative,
		  "Stop once the rows shown add up to this share", "PERCENT" },
		{ "all", 0, 0, G_OPTION_ARG_NONE, &options->all,
		  "Show all rows, as JSON and CSV do", NULL },
		{ 0 },
	};
	return cli_options_new(
		"[FILE...]",
		"Shows where a profile's cost is. A row's self cost was spent in its own code; its\n"
		"total includes all that it calls. FILE is " CLI_DEFAULT_FILE " unless given;\n"
		"several are merged, and - is standard input.",
		"Examples:\n"
		"  tally report                          the costliest functions\n"
		"  tally report --tree --min-share 2%    the main call paths\n"
		"  tally report --flame                  a flame graph\n"
		"  tally report --callers malloc         who calls malloc\n"
		"  tally report --by line --focus parse  the hot lines under parse\n"
		"  tally report --by thread --since 2s   the threads after start-up\n"
		"  tally report --by command --tree      the processes of a build\n"
		"  tally report --by version URL         a row for each value of a label\n"
		"  tally report --spans --slowest 1%     why some calls were slow\n",
		entries);
}

static bool parse_limits(struct report_options *options, GError **error)
{
	static const char *const orders[] = {
		"self", "total", "calls", "name", "rss-growth", NULL
	};
	struct row_limits *limits = &options->limits;
	enum row_order usual = options->tree || options->callers ? ORDER_TOTAL : ORDER_SELF;
	if (!limit_options_parse(&options->typed, orders, usual, limits, error))
		return false;
	if (limits->order == ORDER_RSS_GROWTH && (options->by != BY_PROCESS || options->tree))
		return error_set(error, 0, "--sort rss-growth needs --by process, without --tree");

	bool limited = limit_options_any(&options->typed);
	if (options->format != FORMAT_TEXT || options->all || limited)
		return true;
	options->has_usual_limits = true;
	if (options->tree)
		limits->min_share = DEFAULT_TREE_SHARE;
	else
		limits->max_count = options->locks ? DEFAULT_LOCKS : DEFAULT_ROWS;
	return true;
}

static bool check_flame(const struct report_options *options, GError **error)
{
	if (options->tree || options->callers || options->spans || options->locks ||
	    options->typed.sort || options->typed.count || options->typed.cumulative)
		return error_set(
			error, 0,
			"cannot use --flame or --zoom with --tree, --callers, --spans, --locks, --sort, -n or --cumulative; --min-share hides narrow frames");
	return options->format == FORMAT_TEXT ||
	       error_set(
		       error, 0,
		       "cannot use --flame or --zoom with --format %s; --tree has the same figures",
		       options->format_text);
}

static bool understand_options(struct report_options *options, GError **error)
{
	static const char *const formats[] = { "text", "json", "csv", NULL };
	enum grouping by = grouping_parse(options->by_text, grouping_names);
	int format = cli_parse_choice("--format", options->format_text, formats, error);
	if (format < 0)
		return false;
	options->by = by;
	options->format = format;
	options->flame |= options->zoom != NULL;
	if (options->flame && !check_flame(options, error))
		return false;
	if (options->tree && options->callers)
		return error_set(
			error, 0,
			"cannot use both --tree and --callers; for a function's tree, use --tree --focus");
	if (options->callers && grouping_is_by_owner(by))
		return error_set(error, 0, "cannot use --callers with --by %s; use --focus instead",
				 options->by_text);
	if (options->spans && (options->tree || options->callers || options->by_text ||
			       options->typed.sort || options->typed.cumulative))
		return error_set(
			error, 0,
			"cannot use --spans with --tree, --callers, --by, --sort or --cumulative; those take --span NAME or --slowest 1%%");
	if (options->locks &&
	    (options->spans || options->tree || options->callers || options->by_text ||
	     options->typed.sort || options->typed.cumulative))
		return error_set(
			error, 0,
			"cannot use --locks with --spans, --tree, --callers, --by, --sort or --cumulative; those take -m blocked or -m caused-wait");
	return parse_limits(options, error);
}

static struct spans_request ask_for_spans(const struct report_options *options)
{
	return (struct spans_request){
		.format = options->format,
		.max_calls = options->typed.count ? options->limits.max_count : 0,
		.min_share = options->typed.min_share ? options->limits.min_share : -1,
		.shows_all = options->all,
	};
}

static struct rows *make_rows(struct query *query, const struct report_options *options,
			      enum event_choice events, struct event_columns **columns,
			      GError **error)
{
	if (options->tree)
		return rows_tree(query, options->by, &options->limits, error);
	if (options->callers)
		return rows_callers(query, options->by, options->callers, &options->limits, error);
	struct rows *rows = rows_flat(query, options->by, error);
	if (rows && options->by == BY_PROCESS)
		rows_add_rss(rows, query, options->limits.order == ORDER_RSS_GROWTH);
	*columns = rows ? event_columns_new(query, rows, events) : NULL;
	bool is_top_list = options->format == FORMAT_TEXT && options->limits.max_count &&
			   !options->typed.sort && !options->typed.min_share &&
			   !options->typed.cumulative;
	if (*columns && is_top_list)
		event_columns_choose_rows(*columns, rows, options->limits.max_count);
	else if (rows)
		rows_limit(rows, &options->limits);
	return rows;
}

static void print_report(const struct report *report, enum report_format format, bool may_add_own)
{
	if (format == FORMAT_JSON) {
		g_autoptr(json_t) head = report_json_head(report);
		if (report->heap)
			json_object_set_new(head, "heap", heap_summary_json(report->heap));
		if (report->waits)
			json_object_set_new(head, "waits", wait_summary_json(report->waits));
		if (report->sharing)
			json_object_set_new(head, "sharing", sharing_summary_json(report->sharing));
		report_print_json(report, head, stdout);
	} else if (format == FORMAT_CSV) {
		cli_say_all("", report->caveats);
		report_print_csv(report, stdout);
	} else {
		struct terminal terminal = width_terminal();
		report_print_heading(report, &terminal);
		if (report->heap)
			heap_summary_print(report->heap, &terminal);
		if (report->waits)
			wait_summary_print(report->waits, &terminal);
		if (report->sharing)
			sharing_summary_print(report->sharing, &terminal);
		report_print_rows(report, &terminal);
		if (may_add_own)
			report_print_own(report, &terminal);
		report_print_next(report, &terminal);
	}
}

int cli_report(int argc, char **argv)
{
	SCOPED(report_options) options = { 0 };
	SCOPED(selection) selection = { 0 };
	g_autoptr(GOptionContext) parser = describe_options(&options);
	width_add_options(parser);
	selection_add_options(&selection, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error) ||
	    !understand_options(&options, &error) ||
	    (options.tree && options.by == BY_PROGRAM &&
	     !selection_refuse_store(argv, "--by program --tree", &error)) ||
	    !selection_group(&selection, argv, options.by_text, grouping_names, &error))
		return cli_fail(error);
	selection_set_suggestions(&selection, argv);
	if (options.flame)
		return report_flame(&selection, argv, options.by, options.zoom,
				    (struct flame_request){ .min_share = options.limits.min_share,
							    .has_all_levels = options.all });
	if (options.spans)
		return report_spans(&selection, argv, ask_for_spans(&options));
	if (options.locks)
		return report_locks(&selection, argv, options.format, &options.limits);
	AUTO(query) query = selection_open(&selection, argv, &error);
	if (!query)
		return cli_fail(error);

	bool is_default_view = !selection.metric && !options.by_text && !options.tree &&
			       !options.callers && options.format != FORMAT_CSV;
	struct query whole = query_with_whole_stacks(query);
	AUTO(heap_summary) heap = is_default_view ? heap_summary_new(&whole) : NULL;
	AUTO(wait_summary) waits = is_default_view ? wait_summary_new(&whole) : NULL;
	AUTO(sharing_summary)
	sharing = is_default_view ? sharing_summary_new(&whole, options.all) : NULL;
	if ((heap || waits || sharing) && options.has_usual_limits)
		options.limits.max_count = ROWS_BELOW_SUMMARY;
	/* Programs that read the other formats get the metric that they expect. */
	struct query shown = *query;
	if (heap && heap->is_allocator_hidden && options.format == FORMAT_TEXT)
		shown.metric = profile_find_metric(query->profile, query_filters_time(query)
									   ? "mmap-live-bytes"
									   : "mmap-peak-bytes");
	AUTO(event_columns) columns = NULL;
	/* Below their summary, a column of waits would only list the scheduler's functions. */
	enum event_choice events = selection.metric || options.format == FORMAT_CSV ? EVENTS_NONE
				   : waits && options.format == FORMAT_TEXT ? EVENTS_BUT_WAITS
									    : EVENTS_ALL;
	AUTO(rows) rows = make_rows(&shown, &options, events, &columns, &error);
	selection_warn(&selection);
	if (!rows)
		return cli_fail(error);
	vias_add(rows, &shown);
	g_autoptr(GPtrArray) caveats = caveats_of_rows(&shown, rows);
	print_report(&(struct report){ &shown, &rows->summary, caveats, rows, heap, columns, waits,
				       sharing },
		     options.format,
		     !heap && !waits && !sharing && rows->view == VIEW_FLAT && !options.by_text);
	return cli_finish_output(CLI_SUCCESS);
}
