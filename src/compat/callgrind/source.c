/* The annotated source in callgrind_annotate's report. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "compat/callgrind/report.h"
#include "render/annotate/sources.h"
#include "text/text.h"

struct annotator {
	struct callgrind_report *report;
	struct sources *sources;
	bool has_annotated;
	int64_t annotated[PROFILE_MAX_METRICS];

	/* Of the file being printed. */
	const struct source_file *text;
	GPtrArray *lines; /* that have costs, in order */
	size_t next;
};

static int by_number(const void *left, const void *right, void *unused)
{
	const struct callgrind_source_line *a = *(void *const *)left, *b = *(void *const *)right;
	return (a->number > b->number) - (a->number < b->number);
}

static int by_path(const void *left, const void *right, void *unused)
{
	const struct callgrind_file *a = *(void *const *)left, *b = *(void *const *)right;
	return strcmp(a->path, b->path);
}

/* Beyond the last, a line that no file reaches. */
static const struct callgrind_source_line *line_at(const struct annotator *annotator, size_t index)
{
	static const struct callgrind_source_line end = { .number = UINT32_MAX };
	return index < annotator->lines->len ? annotator->lines->pdata[index] : &end;
}

static void print_marker(int64_t number)
{
	printf("-- line %" PRId64 " ----------------------------------------\n", number);
}

static void print_line(struct annotator *annotator, uint32_t number)
{
	const struct callgrind_report *report = annotator->report;
	const struct callgrind_source_line *line = line_at(annotator, annotator->next);
	bool is_costly = line->number == number;
	callgrind_table_print_values(report,
				     is_costly && line->has_own_costs ? line->values : NULL);
	const uint32_t *starts = &g_array_index(annotator->text->line_starts, uint32_t, number - 1);
	const char *text = annotator->text->content + starts[0];
	int length = (int)(starts[1] - starts[0]);
	printf(" %.*s\n", length - (text[length - 1] == '\n'), text);
	if (!is_costly)
		return;
	annotator->next++;
	for (size_t i = 0; i < report->costs->width; i++)
		cost_add(&annotator->annotated[i], line->values[i]);
	if (line->callees)
		callgrind_table_print_calls(report, line->callees, "=> ", false);
}

/* Prints the next line that has costs, and those whose contexts overlap with its own. */
static void print_stretch(struct annotator *annotator)
{
	int64_t context = annotator->report->context;
	int64_t count = source_file_line_count(annotator->text);
	int64_t first = MAX(line_at(annotator, annotator->next)->number - context, 1);
	int64_t last = line_at(annotator, annotator->next)->number + context;
	for (size_t i = annotator->next;
	     i < annotator->lines->len && line_at(annotator, i)->number - context <= last; i++)
		last = line_at(annotator, i)->number + context;
	if (first > 1)
		print_marker(first);
	for (int64_t number = first; number <= MIN(last, count); number++)
		print_line(annotator, number);
	if (last <= count)
		print_marker(last);
}

static void print_lines_past_end(struct annotator *annotator)
{
	if (annotator->next < annotator->lines->len)
		cli_say("%s has no line %u, so it is not the file that was compiled",
			annotator->text->path, line_at(annotator, annotator->next)->number);
	for (size_t i = annotator->next; i < annotator->lines->len; i++) {
		callgrind_table_print_values(annotator->report, line_at(annotator, i)->values);
		printf(" <bogus line %u>\n", line_at(annotator, i)->number);
	}
}

static void print_lines(struct annotator *annotator, const struct callgrind_file *file,
			const char *name)
{
	struct callgrind_report *report = annotator->report;
	g_autoptr(GPtrArray) lines = callgrind_sorted_values(file->lines, by_number, NULL);
	annotator->lines = lines;
	annotator->has_annotated = true;
	callgrind_table_start(report);
	for (size_t i = 0; i < lines->len; i++)
		callgrind_table_widen(report, line_at(annotator, i)->values);
	callgrind_table_print_heading(report);
	puts("\n");
	const struct callgrind_source_line *first = line_at(annotator, 0);
	annotator->next = !first->number;
	while (line_at(annotator, annotator->next)->number <=
	       source_file_line_count(annotator->text))
		print_stretch(annotator);
	print_lines_past_end(annotator);
	putchar('\n');
	if (!first->number) {
		callgrind_table_print_values(report, first->values);
		printf(" <counts for unidentified lines in %s>\n\n", name);
	}
	annotator->lines = NULL;
}

static void warn_if_newer(const struct annotator *annotator)
{
	struct stat status;
	if (!stat(annotator->report->path, &status) &&
	    annotator->text->modified_ns / G_GINT64_CONSTANT(1000000000) > status.st_mtime)
		cli_say("%s is newer than %s, so its lines may have moved", annotator->text->path,
			annotator->report->path);
}

/* Returns the folder that has it, empty if it needs none, or NULL. */
static const char *find_text(struct annotator *annotator, const char *path)
{
	const GPtrArray *folders = annotator->report->folders;
	for (size_t i = 0; i <= folders->len; i++) {
		const char *folder = i ? folders->pdata[i - 1] : "";
		g_autofree char *candidate = g_build_filename(folder, path, NULL);
		annotator->text = sources_get(annotator->sources, candidate);
		if (annotator->text->path)
			return folder;
	}
	return NULL;
}

/* Returns whether it was found. `file` is NULL if the profile does not know it. */
static bool annotate(struct annotator *annotator, const char *kind, const char *path,
		     const struct callgrind_file *file)
{
	const char *folder = find_text(annotator, path);
	if (!folder)
		return false;
	g_autofree char *name = text_printable(path);
	printf(CALLGRIND_RULE "-- %s-annotated source: %s%s%s\n" CALLGRIND_RULE, kind, folder,
	       *folder ? " + " : "", name);
	if (!file || !g_hash_table_size(file->lines)) {
		printf("  No information has been collected for %s\n\n", name);
		return true;
	}
	warn_if_newer(annotator);
	print_lines(annotator, file, name);
	return true;
}

static const struct callgrind_file *find_named(const struct callgrind_costs *costs,
					       const char *path)
{
	g_autofree char *working_directory = g_get_current_dir();
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);
	return g_hash_table_lookup(costs->files, path)
		       ?: g_hash_table_lookup(costs->files,
					      callgrind_costs_shorten(absolute, working_directory));
}

static void annotate_all(struct annotator *annotator, GHashTable *files)
{
	g_autoptr(GPtrArray) list = callgrind_sorted_values(files, by_path, NULL);
	g_autoptr(GString) missing = g_string_new(NULL);
	for (size_t i = 0; i < list->len; i++) {
		const struct callgrind_file *file = list->pdata[i];
		g_autofree char *name = text_printable(file->path);
		if (!annotate(annotator, "Auto", file->path, file))
			g_string_append_printf(missing, "  %s\n", name);
	}
	if (missing->len)
		printf(CALLGRIND_RULE
		       "The following files chosen for auto-annotation could not be found:\n" CALLGRIND_RULE
		       "%s\n",
		       missing->str);
}

bool callgrind_report_sources(struct callgrind_report *report, GHashTable *files, GError **error)
{
	const struct source_search search = { .reach = REACH_ANYWHERE };
	AUTO(sources) sources = sources_new(&search, NULL);
	struct annotator annotator = { report, .sources = sources };
	for (char **path = report->named_sources; *path; path++) {
		const struct callgrind_file *file = find_named(report->costs, *path);
		if (!annotate(&annotator, "User", *path, file))
			return error_set(
				error, 0,
				"cannot read the source file %s; name its folder with --include",
				*path);
		g_hash_table_remove(files, file);
	}
	if (report->annotates_all)
		annotate_all(&annotator, files);
	if (annotator.has_annotated)
		callgrind_table_print_sum(report, annotator.annotated, "events annotated");
	return true;
}
