/* tally annotate: shows the cost of each source line or instruction. */
#include "cli/annotate_tree.h"
#include "cli/cli.h"
#include "cli/options/limits.h"
#include "cli/options/selection.h"
#include "cli/options/sources.h"
#include "cli/options/width.h"
#include "render/annotate/listings.h"
#include "render/report.h"
#include "text/units.h"

#define DEFAULT_SUBJECTS 10
#define DEFAULT_CONTEXT 3

struct annotate_options {
	/* As typed. */
	char *by;
	char *syntax;
	char *format;
	struct limit_options typed;
	char *context;
	char *output_directory;
	gboolean assembly;
	gboolean all;
	gboolean unfolded;
	gboolean values;
	struct source_search search;
	/* As understood. */
	struct annotation_request request;
	struct listings listings;
};

static void annotate_options_deinit(struct annotate_options *options)
{
	char *texts[] = {
		options->by,	  options->syntax,	     options->format,
		options->context, options->output_directory,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_free(texts[i]);
	limit_options_deinit(&options->typed);
	listings_deinit(&options->listings);
	source_search_deinit(&options->search);
	g_strfreev(options->request.functions);
	g_strfreev(options->request.files);
}

static GOptionContext *describe_options(struct annotate_options *options)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME;
	const GOptionArg list = G_OPTION_ARG_FILENAME_ARRAY;
	const GOptionArg flag = G_OPTION_ARG_NONE;
	const GOptionEntry entries[] = {
		{ "function", 0, 0, list, &options->request.functions, "Only this function",
		  "NAME" },
		{ "file", 0, 0, list, &options->request.files, "Only code from this source file",
		  "GLOB" },
		{ "asm", 0, 0, flag, &options->assembly, "Show instructions, mixed with source",
		  NULL },
		{ "syntax", 0, 0, text, &options->syntax,
		  "For x86-64: att (the default) or intel; implies --asm", "SYNTAX" },
		{ "by", 0, 0, text, &options->by,
		  "One listing for each function (the default) or file", "WHAT" },
		{ "sort", 0, 0, text, &options->typed.sort, "self (the default) or total", "KEY" },
		{ "limit", 'n', 0, text, &options->typed.count,
		  "Show at most N listings (text shows 10)", "N" },
		{ "min-share", 0, 0, text, &options->typed.min_share,
		  "Hide listings below this share; also --threshold", "PERCENT" },
		{ "threshold", 0, G_OPTION_FLAG_HIDDEN, text, &options->typed.min_share, NULL,
		  NULL },
		{ "cumulative", 0, 0, text, &options->typed.cumulative,
		  "Stop once the listings add up to this share", "PERCENT" },
		{ "all", 0, 0, flag, &options->all, "Show all listings", NULL },
		{ "context", 'C', 0, text, &options->context, "Show N rows around a hot one (3)",
		  "N" },
		{ "no-fold", 0, 0, flag, &options->unfolded, "Show cold stretches too", NULL },
		{ "values", 0, 0, flag, &options->values, "Show costs instead of percentages",
		  NULL },
		{ "output-dir", 0, 0, text, &options->output_directory,
		  "Write an annotated copy of each source file here", "DIR" },
		{ "format", 0, 0, text, &options->format, "text (the default) or json", "FORMAT" },
		{ 0 },
	};
	return cli_options_new(
		"[FILE...]",
		"Shows the costliest functions line by line. A line's self cost was spent in its own\n"
		"code; its total includes all that it calls. FILE is " CLI_DEFAULT_FILE
		" unless given;\nseveral are merged, and - is standard input.",
		"Examples:\n"
		"  tally annotate                             the hot lines of the hottest functions\n"
		"  tally annotate --function parse --asm      one function's instructions\n"
		"  tally annotate --path-map /build=$HOME/src a profile from another machine\n"
		"  tally annotate --output-dir annotated      every source file, whole\n",
		entries);
}

static bool parse_limits(struct annotate_options *options, GError **error)
{
	static const char *const orders[] = { "self", "total", NULL };
	struct annotation_request *request = &options->request;
	struct row_limits *limits = &request->limits;
	if (!limit_options_parse(&options->typed, orders, ORDER_SELF, limits, error))
		return false;

	bool is_limited = limit_options_any(&options->typed);
	bool wants_all = options->all || request->functions || request->files ||
			 options->output_directory ||
			 options->listings.lister.extent == EXTENT_DATA;
	request->drops_minor = !is_limited && !wants_all;
	if (request->drops_minor)
		limits->max_count = DEFAULT_SUBJECTS;
	return true;
}

static bool parse_layout(struct annotate_options *options, GError **error)
{
	static const char *const syntaxes[] = { "att", "intel", NULL };
	static const char *const formats[] = { "text", "json", NULL };
	int syntax = cli_parse_choice("--syntax", options->syntax, syntaxes, error);
	int is_json =
		syntax < 0 ? -1 : cli_parse_choice("--format", options->format, formats, error);
	if (is_json < 0)
		return false;
	guint64 context = DEFAULT_CONTEXT;
	if (options->context &&
	    !g_ascii_string_to_unsigned(options->context, 10, 0, 10000, &context, NULL))
		return error_set(error, 0, "cannot use --context %s: expected a number up to 10000",
				 options->context);
	if (is_json && options->output_directory)
		return error_set(error, 0, "cannot use --format json with --output-dir");
	options->listings.lister.syntax = syntax;
	options->listings.lister.context = context;
	if (is_json)
		options->listings.lister.extent = EXTENT_DATA;
	else if (options->unfolded || options->output_directory)
		options->listings.lister.extent = EXTENT_UNFOLDED;
	return true;
}

static bool understand_options(struct annotate_options *options, GError **error)
{
	static const char *const groupings[] = { "function", "file", NULL };
	int by_file = cli_parse_choice("--by", options->by, groupings, error);
	if (by_file < 0 || !parse_layout(options, error) || !parse_limits(options, error))
		return false;
	by_file |= options->output_directory != NULL;
	bool is_assembly = options->assembly || options->syntax;
	if (by_file && is_assembly)
		return error_set(error, 0, "cannot use --asm with %s: assembly goes by function",
				 options->output_directory ? "--output-dir" : "--by file");
	options->request.kind = by_file	      ? SUBJECT_FILE
				: is_assembly ? SUBJECT_CODE
					      : SUBJECT_FUNCTION;
	return source_search_check(&options->search, error);
}

static bool has_machine_code(const struct annotation *annotation)
{
	for (size_t i = 0; i < annotation->subjects->len; i++) {
		if (!annotation_subject(annotation, i)->is_script)
			return assembly_has_addresses(annotation->query->profile);
	}
	return false;
}

static void print_closing(const struct annotate_options *options, const struct terminal *terminal)
{
	const struct annotation *annotation = options->listings.lister.annotation;
	if (annotation->hidden) {
		g_autofree char *line =
			g_strdup_printf("… and %s more, which --all shows",
					units_count((int64_t)annotation->hidden).text);
		terminal_line(terminal, INK_DIM, line);
	} else if (!annotation->subjects->len) {
		terminal_line(terminal, INK_PLAIN,
			      annotation->kind == SUBJECT_FILE
				      ? "  Nothing to show: no source line has any cost."
				      : "  Nothing to show: no samples have any cost.");
	}
	if (annotation->kind != SUBJECT_FUNCTION || !has_machine_code(annotation))
		return;
	terminal_line(
		terminal, INK_DIM,
		options->request.functions
			? "Next: add --asm for instructions"
			: "Next: add --function NAME for one function, or --asm for instructions");
}

static void print_text(const struct annotate_options *options, const struct report *report)
{
	const struct lister *lister = &options->listings.lister;
	struct terminal terminal = width_terminal();
	report_print_heading(report, &terminal);
	AUTO(short_names) titles = listing_titles(lister, &terminal);
	for (size_t i = 0; i < lister->annotation->subjects->len && !ferror(stdout); i++) {
		AUTO(listing) listing = listing_new(lister, i);
		listing_print(listing, titles, &terminal);
		fputc('\n', stdout);
	}
	print_closing(options, &terminal);
}

static json_t *listing_object(const void *lister, size_t index)
{
	AUTO(listing) listing = listing_new(lister, index);
	return listing_json(listing);
}

static bool print_listings(const struct annotate_options *options, const struct report *report,
			   GError **error)
{
	const struct lister *lister = &options->listings.lister;
	if (options->output_directory) {
		struct terminal terminal = width_terminal();
		report_print_heading(report, &terminal);
		g_autofree char *headline = report_headline(report->query, report->summary, 0);
		return annotate_tree_write(lister, options->output_directory, headline, error);
	}
	if (lister->extent != EXTENT_DATA) {
		print_text(options, report);
		return true;
	}
	g_autoptr(json_t) head = report_json_head(report);
	json_set_text(head, "by", lister->annotation->kind == SUBJECT_FILE ? "file" : "function");
	json_print_rows(stdout, head, lister->annotation->subjects->len, listing_object, lister);
	return true;
}

static bool annotate(struct annotate_options *options, struct query *query,
		     struct binaries *binaries, GError **error)
{
	struct listings *listings = &options->listings;
	const struct listing_origins origins = { &options->search, binaries,
						 query->profile->warnings };
	if (!listings_init(listings, query, options->request, &origins, error))
		return false;
	if (options->values)
		listings->lister.whole = 0;
	struct rows rows = { .groups = listings->annotation->functions };
	return print_listings(
		options,
		&(struct report){ query, &listings->summary, listings->caveats, .rows = &rows },
		error);
}

int cli_annotate(int argc, char **argv)
{
	SCOPED(annotate_options) options = { 0 };
	SCOPED(selection) selection = { 0 };
	g_autoptr(GOptionContext) parser = describe_options(&options);
	source_options_add(&options.search, parser);
	width_add_options(parser);
	selection_add_options(&selection, parser);
	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(parser, &argc, &argv, &error) ||
	    !understand_options(&options, &error) ||
	    (options.request.kind == SUBJECT_CODE &&
	     !selection_refuse_store(argv, "--asm", &error)))
		return cli_fail(error);
	selection_set_suggestions(&selection, argv);
	AUTO(query) query = selection_open(&selection, argv, &error);
	if (!query)
		return cli_fail(error);

	AUTO(binaries)
	binaries = binaries_new(query->profile, &selection.debug, source_options_written_ns(argv));
	bool is_done = annotate(&options, query, binaries, &error);
	int status = cli_finish_output(CLI_SUCCESS);
	selection_warn(&selection);
	return is_done ? status : cli_fail(error);
}
