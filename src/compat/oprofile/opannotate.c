/* opannotate: source and assembly of sessions. */
#include <stdlib.h>

#include "cli/cli.h"
#include "cli/options/selection.h"
#include "compat/compat.h"
#include "compat/oprofile/annotate.h"

struct opannotate {
	struct op_reading reading;
	struct op_request request;
	struct op_annotation annotation;
	const char *search_folders, *base_folders, *included, *excluded, *threshold, *objdump_flags;
	bool with_assembly;
};

static char *make_heading(const struct opannotate *command, char **argv)
{
	char *text = NULL;
	FILE *out = open_memstream(&text, &(size_t){ 0 });
	g_autofree char *words = g_strjoinv(" ", argv + 1);
	fputs("/* \n * Command line: opannotate ", out);
	op_annotate_in_comment(out, words);
	fputs("\n * \n", out);
	op_text_preamble(out, command->annotation.report.tables, " * ", true);
	fputs(" */\n", out);
	fclose(out);
	return text;
}

static const char *find_conflict(const struct opannotate *command)
{
	if (!command->with_assembly && !command->annotation.with_source)
		return "opannotate needs --source, --assembly or both";
	if (command->with_assembly &&
	    (command->annotation.output_folder || command->included || command->excluded))
		return "--output-dir, --include-file and --exclude-file do not go with --assembly";
	const char *const known[] = { "-Mintel", "-M intel", "-Matt", "-M att", NULL };
	return command->objdump_flags && !g_strv_contains(known, command->objdump_flags)
		       ? "--objdump-params is not supported, but for -Mintel and -Matt"
		       : NULL;
}

static bool annotate(struct opannotate *command, char **words, char **argv, GError **error)
{
	struct op_annotation *annotation = &command->annotation;
	if (find_conflict(command))
		return error_set(error, 0, "%s", find_conflict(command));
	if (!cli_parse_share("--threshold", command->threshold, &annotation->report.threshold,
			     error))
		return false;
	command->reading.folds_interpreters = !command->with_assembly;
	AUTO(op_tables)
	tables = annotation->report.tables =
		op_tables_new(&command->reading, &command->request, words, error);
	if (!tables)
		return false;
	g_auto(GStrv) folders = g_strsplit(command->search_folders ?: "", ",", -1);
	g_auto(GStrv) bases = annotation->base_folders =
		g_strsplit(command->base_folders ?: "", ",", -1);
	g_auto(GStrv) included = annotation->included_files =
		g_strsplit(command->included ?: "", ",", -1);
	g_auto(GStrv) excluded = annotation->excluded_files =
		g_strsplit(command->excluded ?: "", ",", -1);
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
	struct source_search search = { folders, .reach = REACH_ANYWHERE };
	AUTO(sources) sources = annotation->sources = sources_new(&search, warnings);
	g_autofree char *heading = make_heading(command, argv);
	annotation->heading = heading;
	annotation->is_intel = g_str_has_suffix(command->objdump_flags ?: "", "intel");
	bool is_done = (command->with_assembly ? op_annotate_assembly
					       : op_annotate_source)(annotation, error);
	cli_say_all("", warnings);
	return is_done;
}

int compat_opannotate(int argc, char **argv)
{
	struct opannotate command = { .annotation.report.out = stdout };
	g_autoptr(GPtrArray) words = g_ptr_array_new();
	const struct flag flags[] = {
		{ "-s", "--source", FLAG_SWITCH, &command.annotation.with_source, NULL,
		  "Annotate source files" },
		{ "-a", "--assembly", FLAG_SWITCH, &command.with_assembly, NULL,
		  "Annotate assembly; with -s, mixed with source" },
		{ "-o", "--output-dir", FLAG_TEXT, &command.annotation.output_folder, "DIR",
		  "Write a copy of each source file below DIR" },
		{ "-d", "--search-dirs", FLAG_TEXT, &command.search_folders, "LIST",
		  "Look for source files in these folders" },
		{ "-b", "--base-dirs", FLAG_TEXT, &command.base_folders, "LIST",
		  "Take these off the start of their paths" },
		{ NULL, "--include-file", FLAG_TEXT, &command.included, "GLOBS",
		  "Only these source files" },
		{ NULL, "--exclude-file", FLAG_TEXT, &command.excluded, "GLOBS",
		  "Not these source files" },
		{ "-t", "--threshold", FLAG_TEXT, &command.threshold, "PERCENT",
		  "Leave out files, or with -a symbols, that have less" },
		{ NULL, "--objdump-params", FLAG_TEXT, &command.objdump_flags, "-Mintel",
		  "Use Intel's syntax" },
		OP_REQUEST_FLAGS(command.request),
		OP_READING_FLAGS(command.reading),
		{ 0 }
	};
	int status = op_parse_flags("(--source | --assembly) [OPTION...] [SPECIFICATION...]", flags,
				    false, argv, words);
	if (status >= 0)
		return status;
	g_autoptr(GError) error = NULL;
	return annotate(&command, (char **)words->pdata, argv, &error)
		       ? cli_finish_output(CLI_SUCCESS)
		       : cli_fail(error);
}
