/* tally export: writes profiles in another tool's format. */
#include <unistd.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "cli/options/sources.h"
#include "formats/earlier_export.h"
#include "formats/export.h"
#include "os/output.h"
#include "profile/secrets.h"
#include "query/estimate.h"
#include "query/excerpt.h"
#include "render/caveats.h"
#include "symbols/kernel_addresses.h"
#include "viewer/offline.h"

/* It is the viewer's work, and so not among the exporters. */
static const struct exporter html = { "html",
				      .summary =
					      "the viewer in one file, to attach to a bug report" };

static const struct exporter *next_exporter(const struct exporter *exporter)
{
	return exporter == &html ? NULL : exporter[1].format ? exporter + 1 : &html;
}

static char *describe_formats(void)
{
	GString *text = g_string_new("Formats:\n");
	for (const struct exporter *exporter = exporters; exporter;
	     exporter = next_exporter(exporter))
		g_string_append_printf(text, "  %-12s %s\n", exporter->format, exporter->summary);
	g_string_append(text,
			"\nExamples:\n"
			"  tally export --format folded > stacks.txt\n"
			"  tally export --format svg -o flame.svg\n"
			"  tally export --format html --source -o profile.html\n"
			"  tally export --format tally -o all.tally monday.pprof tuesday.pprof\n"
			"  tally export --format folded -m samples --thread 'worker*' run.tally\n");
	return g_string_free(text, false);
}

static const struct exporter *find_exporter(const char *format, GError **error)
{
	g_autoptr(GString) known = g_string_new(NULL);
	for (const struct exporter *exporter = exporters; exporter;
	     exporter = next_exporter(exporter)) {
		if (format && g_str_equal(format, exporter->format))
			return exporter;
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", exporter->format);
	}
	if (format)
		error_set(error, 0, "cannot use --format %s: the choices are %s", format,
			  known->str);
	else
		error_set(error, 0, "export needs --format, with one of %s", known->str);
	return NULL;
}

struct request {
	const struct exporter *exporter;
	char **inputs;
	const char *path;
	gboolean with_arguments;
	const struct source_search *search;
	char **binaries; /* for a compiler, --image chooses these, and filters no stacks */
};

/* Without their values, which would name what they are to leave out. Empty if there is none. */
static char *name_filters(const struct selection *selection)
{
	const struct filter *filter = &selection->filter;
	const struct {
		const char *name;
		const void *value;
	} options[] = {
		{ "--pid", selection->pids },	    { "--tid", selection->tids },
		{ "--process", filter->processes }, { "--thread", filter->threads },
		{ "--cpu", selection->cpus },	    { "--image", filter->images },
		{ "--focus", filter->focus },	    { "--exclude", filter->exclude },
		{ "--since", selection->since },    { "--until", selection->until },
		{ "--at", selection->at },	    { "--label", selection->labels },
		{ "--span", filter->spans },	    { "--slowest", selection->slowest },
	};
	GString *names = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
		if (options[i].value)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       options[i].name);
	}
	return g_string_free(names, false);
}

static void add_filter_gaps(const struct selection *selection, struct profile *profile)
{
	g_autofree char *names = name_filters(selection);
	if (*names)
		excerpt_add_gaps(profile, names);
}

/* Decides what an export may hold. It masks again, since older profiles were stored unmasked. */
static void withhold(const struct selection *selection, const struct request *request,
		     struct query *query)
{
	const struct regrouping *regrouping = &selection->regrouping;
	if (query_filters_anything(query) || regrouping->renames || regrouping->collapsed_images)
		excerpt_cut(query);
	kernel_addresses_hide(query->profile, true);
	if (request->with_arguments || (request->exporter->flags & EXPORT_DATABASE))
		profile_mask_secrets(query->profile);
	else
		profile_hide_arguments(query->profile);
}

/* The page's timeline keeps to the range, whose marks may be gone from the profile. */
static struct moment fix_moment(const struct moment *moment, uint32_t mark, int64_t time)
{
	return mark ? (struct moment){ .text = "(a mark)", .is_time = true, .time = time }
		    : *moment;
}

static bool write_page(struct selection *selection, const struct request *request,
		       struct query *query, FILE *out, GError **error)
{
	const struct filter range = {
		.since = fix_moment(&selection->filter.since, query->since_mark, query->since),
		.until = fix_moment(&selection->filter.until, query->until_mark, query->until),
		.shows_own = query->shows_own,
	};
	g_autofree char *filters = name_filters(selection);
	struct viewer_setup setup = {
		.paths = request->inputs,
		.metric = selection->metric,
		.filter = &range,
		.filter_text = *filters ? "filtered on export" : "",
		.search = request->search,
		.debug = &selection->debug,
		.written_ns = source_options_written_ns(request->inputs),
	};
	/* The page has a switch for that, and so needs the whole stacks. */
	query->shows_own = false;
	if (query_filters_stacks(query))
		estimate_stacks(query,
				ESTIMATE_ALL_METRICS | ESTIMATE_KEEP_LEAVES | ESTIMATE_KEEP_TIMES);
	setup.lacks_call_sites = query->lacks_call_sites;
	add_filter_gaps(selection, query->profile);
	withhold(selection, request, query);
	selection_warn(selection);
	/* They name the input's path, and what they say of it is a gap as well. */
	if (query->profile->incomplete || query->profile->is_live)
		g_ptr_array_set_size(query->profile->warnings, 0);
	AUTO(viewer_session)
	session = viewer_session_new(&setup, g_ptr_array_steal_index(selection->profiles, 0));
	return offline_write(session, out, error);
}

static bool write_format(struct selection *selection, const struct request *request,
			 struct query *query, FILE *out, GError **error)
{
	enum exporter_flags flags = request->exporter->flags;
	if (request->exporter->write_for_compiler && query_filters_stacks(query))
		return error_set(
			error, 0,
			"cannot use --focus, --exclude or --own with --format %s: jumps have no stacks",
			request->exporter->format);
	if (!(flags & EXPORT_TAKES_ARCS) || query_filters_stacks(query))
		estimate_stacks(query, flags & EXPORT_ALL_METRICS ? ESTIMATE_ALL_METRICS : 0);
	/* The user knows of the filters, and is told only if the file's reader cannot be. */
	if (flags & EXPORT_LACKS_COMMENTS)
		add_filter_gaps(selection, query->profile);
	struct summary summary;
	summary_compute(query, &summary);
	g_autoptr(GPtrArray) caveats = caveats_new(query, &summary);
	selection_warn(selection);
	cli_say_all("", caveats);
	if (!(flags & EXPORT_LACKS_COMMENTS))
		add_filter_gaps(selection, query->profile);
	withhold(selection, request, query);
	if (!request->exporter->write_for_compiler)
		return request->exporter->write(query, out, error);
	const struct compiler_request chosen = { .images = request->binaries,
						 .search = &selection->debug };
	bool is_written = request->exporter->write_for_compiler(query, &chosen, out, error);
	selection_warn(selection);
	return is_written;
}

static bool export(struct selection *selection, const struct request *request, GError **error)
{
	const struct exporter *exporter = request->exporter;
	g_autofree char *kind = g_strdup_printf("an export in the %s format", exporter->format);
	SCOPED(output)
	output = {
		.replaces = { .test = earlier_export_matches,
			      .context = exporter->format,
			      .kind = kind,
			      .option = "-o" },
		.is_private = exporter->flags & EXPORT_DATABASE,
	};
	if (!output_open(&output, request->path, request->inputs, error))
		return false;
	if ((exporter->flags & EXPORT_BINARY) && isatty(fileno(output.stream)))
		return error_set(error, 0, "the %s format is not for a terminal; add -o FILE",
				 exporter->format);
	selection->is_read_again = g_str_equal(exporter->format, "tally");
	AUTO(query) query = selection_open(selection, request->inputs, error);
	return query &&
	       (exporter == &html ? write_page : write_format)(selection, request, query,
							       output.stream, error) &&
	       output_commit(&output, error);
}

static bool check_source(const struct exporter *exporter, bool has_source,
			 struct source_search *search, GError **error)
{
	search->reach = has_source ? REACH_NAMED : REACH_NOWHERE;
	if (has_source && exporter != &html)
		return error_set(error, 0,
				 "cannot use --source with --format %s: only html holds source",
				 exporter->format);
	if (!has_source && (search->folders || search->path_maps))
		return error_set(error, 0,
				 "--source-dir and --path-map need --format html --source");
	return source_search_check(search, error);
}

int cli_export(int argc, char **argv)
{
	g_autofree char *format = NULL;
	g_autofree char *path = NULL;
	gboolean has_source = false;
	SCOPED(source_search) search = { 0 };
	struct request request = { .search = &search };
	const GOptionEntry entries[] = {
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format, "The format to write", "FORMAT" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
		  "Write to OUT, not to standard output", "OUT" },
		{ "source", 0, 0, G_OPTION_ARG_NONE, &has_source,
		  "For html: embed the hot source lines and their assembly", NULL },
		{ "with-arguments", 0, 0, G_OPTION_ARG_NONE, &request.with_arguments,
		  "Keep the arguments of commands, as tally and sqlite always do", NULL },
		{ 0 },
	};
	g_autofree char *examples = describe_formats();
	g_autoptr(GOptionContext) options = cli_options_new(
		"--format FORMAT [FILE...]",
		"Writes a profile in another tool's format. FILE is " CLI_DEFAULT_FILE
		" unless given;\nseveral are merged, and - is standard input.",
		examples, entries);
	SCOPED(selection) selection = { 0 };
	source_options_add(&search, options);
	selection_add_options(&selection, options);

	g_autoptr(GError) error = NULL;
	if (!cli_options_parse(options, &argc, &argv, &error))
		return cli_fail(error);
	request.exporter = find_exporter(format, &error);
	request.inputs = argc ? argv : (char *[]){ CLI_DEFAULT_FILE, NULL };
	request.path = path;
	g_auto(GStrv) binaries = request.exporter && request.exporter->write_for_compiler
					 ? g_steal_pointer(&selection.filter.images)
					 : NULL;
	request.binaries = binaries;
	if (!request.exporter || !check_source(request.exporter, has_source, &search, &error) ||
	    !export(&selection, &request, &error))
		return cli_fail(error);
	return CLI_SUCCESS;
}
