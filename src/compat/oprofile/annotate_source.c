/* Source files with the samples of each line. */
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "cli/cli.h"
#include "compat/oprofile/annotate.h"
#include "os/output_tree.h"

#define WHOLE_FILE UINT32_MAX

struct line {
	uint32_t source;
	uint32_t number; /* or WHOLE_FILE */
	/* not in the key */
	uint32_t symbol;      /* one that is defined here */
	uint32_t last_number; /* of a whole file */
	int64_t counts[];
};

struct lines {
	const struct op_annotation *annotation;
	const struct op_tables *tables;
	struct table table;
	struct line *key;
	uint32_t *next_symbols; /* by symbol: another that is defined on its line */
};

static void lines_deinit(struct lines *lines)
{
	table_deinit(&lines->table);
	g_free(lines->key);
	g_free(lines->next_symbols);
}

void op_annotate_counts(FILE *out, const struct op_tables *tables, const int64_t *counts)
{
	for (size_t i = 0; i < tables->class_count; i++) {
		if (counts)
			fprintf(out, "%6" PRId64 " %s ", counts[i],
				op_text_percent(counts[i], tables->totals[i]).text);
		else
			fprintf(out, "%15s", "");
	}
}

void op_annotate_in_comment(FILE *out, const char *text)
{
	g_autoptr(GString) safe = g_string_new(text);
	g_string_replace(safe, "*/", "*\\/", 0);
	op_text_cell(out, safe->str, 0);
}

void op_annotate_total(FILE *out, const struct op_tables *tables, const struct op_symbol *symbol)
{
	fputs(" /* ", out);
	op_annotate_in_comment(out, symbol->name);
	fputs(" total: ", out);
	op_annotate_counts(out, tables, symbol->counts);
	fputs("*/", out);
}

struct source_file *op_annotate_find(const struct op_annotation *annotation, const char *path)
{
	for (char **base = annotation->base_folders; *base; base++) {
		if (g_str_has_prefix(path, *base))
			return sources_get(annotation->sources,
					   path + strlen(*base) +
						   strspn(path + strlen(*base), "/"));
	}
	return sources_get(annotation->sources, path);
}

void op_annotate_text(FILE *out, const struct source_file *file, uint32_t line)
{
	const uint32_t *starts = (const uint32_t *)file->line_starts->data;
	const char *start = file->content + starts[line - 1], *end = file->content + starts[line];
	while (end > start && (end[-1] == '\n' || end[-1] == '\r'))
		end--;
	fwrite(start, 1, end - start, out);
}

static struct line *intern_line(struct lines *lines, uint32_t source, uint32_t number)
{
	lines->key->source = source;
	lines->key->number = number;
	return table_row(&lines->table, table_intern(&lines->table, lines->key));
}

static void gather_lines(struct lines *lines)
{
	const struct op_tables *tables = lines->tables;
	const struct profile *profile = tables->input->profile;
	table_for_each(id, &tables->details) {
		const struct op_detail *detail = table_row(&tables->details, id);
		const struct frame *frame =
			profile_frame(profile, profile_location(profile, detail->location)->frame);
		if (!frame->source || frame->line == WHOLE_FILE)
			continue;
		op_tables_add(tables, intern_line(lines, frame->source, frame->line)->counts,
			      detail->counts);
		struct line *file = intern_line(lines, frame->source, WHOLE_FILE);
		op_tables_add(tables, file->counts, detail->counts);
		file->last_number = MAX(file->last_number, frame->line);
		file->symbol = detail->symbol;
	}
	table_for_each(id, &tables->symbols) {
		const struct op_symbol *symbol = op_tables_symbol(tables, id);
		if (!symbol->is_chosen || symbol->function->line == WHOLE_FILE)
			continue;
		struct line *line =
			intern_line(lines, symbol->function->source, symbol->function->line);
		lines->next_symbols[id] = line->symbol;
		line->symbol = id;
	}
}

static const char *path_of(const struct lines *lines, const struct line *line)
{
	return profile_source(lines->tables->input->profile, line->source)->path;
}

static void print_summary(const struct lines *lines, const struct line *whole, FILE *out)
{
	fputs("/* \n * Total samples for file : \"", out);
	op_annotate_in_comment(out, path_of(lines, whole));
	fputs("\"\n * \n * ", out);
	op_annotate_counts(out, lines->tables, whole->counts);
	fputs("\n */\n\n\n", out);
}

static void print_file(struct lines *lines, const struct line *whole,
		       const struct source_file *file, FILE *out)
{
	for (uint32_t number = 1; number <= source_file_line_count(file); number++) {
		const struct line *line =
			table_row(&lines->table,
				  table_find(&lines->table, (uint32_t[]){ whole->source, number }));
		op_annotate_counts(
			out, lines->tables,
			op_tables_compare(lines->tables, line->counts, lines->key->counts)
				? line->counts
				: NULL);
		fputc(':', out);
		op_annotate_text(out, file, number);
		for (uint32_t id = line->symbol; id; id = lines->next_symbols[id])
			op_annotate_total(out, lines->tables, op_tables_symbol(lines->tables, id));
		fputc('\n', out);
	}
}

/* The summary comes last, so that the lines keep their numbers. */
static bool write_copy(struct lines *lines, const struct line *whole,
		       const struct source_file *file, GError **error)
{
	const char *path = path_of(lines, whole);
	SCOPED(output_tree) tree;
	bool is_ready = output_tree_init(&tree, lines->annotation->output_folder, error) &&
			output_tree_spares(&tree, path, file->path, error);
	FILE *out = is_ready ? output_tree_create(&tree, path, error) : NULL;
	if (!out)
		return false;
	print_file(lines, whole, file, out);
	print_summary(lines, whole, out);
	fputs(lines->annotation->heading, out);
	return output_tree_close(&tree, path, out, error);
}

/* A glob may match the whole path, or any of its folders or its name. */
static bool is_listed(char *const *globs, const char *path)
{
	for (; *globs; globs++) {
		g_autofree char *below = g_strconcat("*/", *globs, NULL);
		if (!fnmatch(*globs, path, FNM_LEADING_DIR) ||
		    !fnmatch(below, path, FNM_LEADING_DIR))
			return true;
	}
	return false;
}

static int compare_files(const void *left, const void *right, void *tables)
{
	return op_tables_compare(tables, (*(struct line *const *)left)->counts,
				 (*(struct line *const *)right)->counts);
}

static GPtrArray *choose_files(const struct lines *lines)
{
	const struct op_annotation *annotation = lines->annotation;
	GPtrArray *files = g_ptr_array_new();
	table_for_each(id, &lines->table) {
		struct line *line = table_row(&lines->table, id);
		if (line->number == WHOLE_FILE &&
		    op_tables_reach(lines->tables, line->counts, annotation->report.threshold) &&
		    (!*annotation->included_files ||
		     is_listed(annotation->included_files, path_of(lines, line))) &&
		    !is_listed(annotation->excluded_files, path_of(lines, line)))
			g_ptr_array_add(files, line);
	}
	g_ptr_array_sort_with_data(files, compare_files, (void *)lines->tables);
	return files;
}

bool op_annotate_source(const struct op_annotation *annotation, GError **error)
{
	const struct op_tables *tables = annotation->report.tables;
	size_t row_size = sizeof(struct line) + tables->class_count * sizeof(int64_t);
	SCOPED(lines)
	lines = { annotation, tables, .key = g_malloc0(row_size),
		  g_new0(uint32_t, tables->symbols.count) };
	table_init(&lines.table, row_size, offsetof(struct line, symbol));
	gather_lines(&lines);
	g_autoptr(GPtrArray) files = choose_files(&lines);
	if (!files->len)
		return error_set(
			error, 0,
			"no source file that was asked for has samples; build with -g, or use --assembly");
	size_t found = 0;
	for (size_t i = 0; i < files->len; i++) {
		const struct line *whole = files->pdata[i];
		struct source_file *file = op_annotate_find(annotation, path_of(&lines, whole));
		if (!file->path) {
			cli_say("cannot find the source file %s; --search-dirs tells where to look",
				path_of(&lines, whole));
			continue;
		}
		const struct op_symbol *symbol = op_tables_symbol(tables, whole->symbol);
		sources_check(annotation->sources, file, symbol->image,
			      binaries_built_ns(tables->binaries, symbol->function->image),
			      whole->last_number);
		if (annotation->output_folder && !write_copy(&lines, whole, file, error))
			return false;
		if (!found++ && !annotation->output_folder)
			fputs(annotation->heading, annotation->report.out);
		if (!annotation->output_folder) {
			print_summary(&lines, whole, annotation->report.out);
			print_file(&lines, whole, file, annotation->report.out);
		}
	}
	return found || error_set(error, 0, "no source file was found; --assembly needs none");
}
