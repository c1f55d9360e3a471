/* tally export: writes profiles in another tool's format. */
#include <unistd.h>

#include "cli/cli.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "cli/source_options.h"
#include "formats/export.h"
#include "query/estimate.h"
#include "query/scan.h"
#include "render/caveats.h"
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

static bool write_page(struct selection *selection, const struct source_search *search,
		       char **inputs, FILE *out, GError **error)
{
	selection_warn(selection);
	g_autofree char *filters = selection_repeat(selection, (char *[]){ NULL });
	const struct scene_setup setup = {
		.paths = inputs,
		.metric = selection->metric,
		.filter = &selection->filter,
		/* The filters' own text would name what they are to leave out. */
		.filter_text = *filters ? "filtered on export" : "",
		.search = search,
		.debug = &selection->debug,
		.written_ns = source_options_written_ns(inputs),
	};
	AUTO(scene) scene = scene_new(&setup, g_ptr_array_steal_index(selection->profiles, 0));
	return offline_write(scene, out, error);
}

static bool export(struct selection *selection, const struct exporter *exporter,
		   const struct source_search *search, char **inputs, const char *path,
		   GError **error)
{
	SCOPED(output) output = { 0 };
	if (!output_open(&output, path, inputs, error))
		return false;
	if ((exporter->flags & EXPORT_BINARY) && isatty(fileno(output.stream)))
		return error_set(error, 0, "the %s format is not for a terminal; add -o FILE",
				 exporter->format);
	AUTO(query) query = selection_open(selection, inputs, error);
	if (!query)
		return false;
	if (exporter == &html)
		return write_page(selection, search, inputs, output.stream, error) &&
		       output_commit(&output, error);
	bool arcs_will_do = (exporter->flags & EXPORT_TAKES_ARCS) && !query_filters_stacks(query);
	if (!arcs_will_do)
		estimate_stacks(query,
				exporter->flags & EXPORT_ALL_METRICS ? ESTIMATE_ALL_METRICS : 0);
	struct summary summary;
	summary_compute(query, &summary);
	g_autoptr(GPtrArray) caveats = caveats_new(query, &summary);
	selection_warn(selection);
	cli_say_all("", caveats);
	query_apply(query);
	return exporter->write(query, output.stream, error) && output_commit(&output, error);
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
	const GOptionEntry entries[] = {
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format, "The format to write", "FORMAT" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &path,
		  "Write to OUT, not to standard output", "OUT" },
		{ "source", 0, 0, G_OPTION_ARG_NONE, &has_source,
		  "For html: embed the hot source lines and their assembly", NULL },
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
	const struct exporter *exporter = find_exporter(format, &error);
	char **inputs = argc ? argv : (char *[]){ CLI_DEFAULT_FILE, NULL };
	if (!exporter || !check_source(exporter, has_source, &search, &error) ||
	    !export(&selection, exporter, &search, inputs, path, &error))
		return cli_fail(error);
	return CLI_SUCCESS;
}
