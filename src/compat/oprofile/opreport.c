/* opreport: reports on sessions. */
#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/compat.h"
#include "compat/oprofile/report.h"
#include "os/output.h"
#include "recording/output_place.h"

struct opreport {
	struct op_reading reading;
	struct op_request request;
	struct op_report report;
	const char *threshold, *order, *output;
	bool has_symbols, as_xml;
	char **first, **second; /* specifications */
};

static void opreport_deinit(struct opreport *command)
{
	g_clear_pointer(&command->report.tables, op_tables_free);
	g_clear_pointer(&command->report.earlier, op_tables_free);
	g_strfreev(command->first);
	g_strfreev(command->second);
}

static bool parse_order(const char *list, struct op_report *report, GError **error)
{
	static const char *const keys[] = { "sample", "image", "app-name", "symbol",
					    "debug",  "vma",   NULL };
	g_auto(GStrv) words = g_strsplit(list, ",", -1);
	for (char **word = words; *word; word++) {
		int key = cli_parse_choice("--sort", *word, keys, error);
		if (key < 0)
			return false;
		if (report->order_count < OP_SORT_KEY_COUNT)
			report->order[report->order_count++] = key;
	}
	return true;
}

static const char *find_conflict(const struct opreport *command)
{
	const struct op_report *report = &command->report;
	if (report->has_edges && report->has_details)
		return "--callgraph does not go with --details";
	if (command->as_xml && (report->is_accumulated || report->has_global_percent))
		return "--xml has no percentages, and goes with neither --accumulated nor --global-percent";
	if (command->first &&
	    (!command->has_symbols || report->has_edges || report->has_details || command->as_xml))
		return "a difference needs --symbols, and goes with none of --callgraph, --details and --xml";
	if (command->has_symbols)
		return report->has_global_percent && !report->has_edges && !report->has_details
			       ? "--global-percent with --symbols needs --details or --callgraph"
			       : NULL;
	if (report->has_addresses || report->has_lines || report->is_accumulated)
		return "--show-address, --debug-info and --accumulated need --symbols";
	if (command->request.included || command->request.excluded ||
	    strstr(command->order ?: "", "vma"))
		return "--include-symbols, --exclude-symbols and --sort=vma need --symbols";
	return NULL;
}

static bool have_same_events(const struct op_tables *one, const struct op_tables *other)
{
	bool is_same = one->class_count == other->class_count;
	for (size_t i = 0; is_same && i < one->class_count; i++)
		is_same = g_str_equal(one->classes[i].event.name, other->classes[i].event.name);
	return is_same;
}

static bool prepare(struct opreport *command, char **words, GError **error)
{
	struct op_report *report = &command->report;
	command->has_symbols |= report->has_details || report->has_edges || command->as_xml;
	command->request.with_edges = report->has_edges;
	report->has_addresses |= report->has_details;
	if (!op_specification_split(words, &command->first, &command->second, error) ||
	    !parse_order(command->order ?: "", report, error) ||
	    !cli_parse_share("--threshold", command->threshold, &report->threshold, error))
		return false;
	if (find_conflict(command))
		return error_set(error, 0, "%s", find_conflict(command));
	command->reading.folds_interpreters = !report->has_details;
	report->tables =
		op_tables_new(&command->reading, &command->request, command->second, error);
	if (!report->tables || !command->first)
		return report->tables;
	report->earlier =
		op_tables_new(&command->reading, &command->request, command->first, error);
	return report->earlier &&
	       (have_same_events(report->earlier, report->tables) ||
		error_set(
			error, 0,
			"the two profiles have different classes; choose one with event:NAME, or use --merge"));
}

static void print_report(const struct opreport *command, char **argv)
{
	const struct op_report *report = &command->report;
	g_autofree char *title = g_strjoinv(" ", argv);
	if (command->as_xml) {
		op_report_xml(report, title);
		return;
	}
	if (!report->has_no_header)
		op_text_preamble(report->out, report->tables, "", command->has_symbols);
	(command->has_symbols ? op_report_symbols : op_report_images)(report);
}

int compat_opreport(int argc, char **argv)
{
	SCOPED(opreport) command = { 0 };
	struct op_report *report = &command.report;
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	const struct flag flags[] = {
		{ "-l", "--symbols", FLAG_SWITCH, &command.has_symbols, NULL,
		  "A row for each symbol, and not for each image" },
		{ "-d", "--details", FLAG_SWITCH, &report->has_details, NULL,
		  "And for each address" },
		{ "-c", "--callgraph", FLAG_SWITCH, &report->has_edges, NULL,
		  "Each symbol's callers and callees" },
		{ "-g", "--debug-info", FLAG_SWITCH, &report->has_lines, NULL,
		  "Show source files and lines" },
		{ "-w", "--show-address", FLAG_SWITCH, &report->has_addresses, NULL,
		  "Show addresses" },
		{ "-a", "--accumulated", FLAG_SWITCH, &report->is_accumulated, NULL,
		  "Show running totals" },
		{ "-%", "--global-percent", FLAG_SWITCH, &report->has_global_percent, NULL,
		  "Indented percentages are of all samples too" },
		{ "-t", "--threshold", FLAG_TEXT, &command.threshold, "PERCENT",
		  "Leave out what has less" },
		{ "-s", "--sort", FLAG_TEXT, &command.order, "LIST",
		  "sample, image, app-name, symbol, debug or vma" },
		{ "-r", "--reverse-sort", FLAG_SWITCH, &report->is_reversed, NULL,
		  "Reverse the order" },
		{ "-f", "--long-filenames", FLAG_SWITCH, &report->has_long_names, NULL,
		  "Show whole paths" },
		{ "-n", "--no-header", FLAG_SWITCH, &report->has_no_header, NULL,
		  "Print only the rows" },
		{ "-o", "--output-file", FLAG_TEXT, &command.output, "FILE", "Print to FILE" },
		{ "-X", "--xml", FLAG_SWITCH, &command.as_xml, NULL, "Print XML" },
		OP_REQUEST_FLAGS(command.request),
		OP_READING_FLAGS(command.reading),
		{ 0 }
	};
	int status = op_parse_flags("[OPTION...] [SPECIFICATION...] [{ FIRST } { SECOND }]", flags,
				    false, argv, words);
	if (status >= 0)
		return status;
	g_autoptr(GError) error = NULL;
	SCOPED(output)
	output = { .replaces = { .test = output_place_is_no_profile,
				 .kind = "a report, but a profile",
				 .option = "-o" } };
	if (!prepare(&command, (char **)words->pdata, &error) ||
	    !output_open(&output, command.output,
			 (char *[]){ report->tables->input->directory, NULL }, &error))
		return cli_fail(error);
	report->out = output.stream;
	print_report(&command, argv);
	return output_commit(&output, &error) ? CLI_SUCCESS : cli_fail(error);
}
