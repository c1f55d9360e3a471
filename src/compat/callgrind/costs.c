#include "compat/callgrind/costs.h"

#include <string.h>

#include "formats/callgrind/lines.h"
#include "text/text.h"

struct grouper {
	struct callgrind_costs *costs;
	const struct profile *profile;
	const char *working_directory;
	GHashTable *rows_by_site;
};

static GHashTable *new_map(GDestroyNotify free_value)
{
	return g_hash_table_new_full(NULL, NULL, NULL, free_value);
}

static void free_row(void *pointer)
{
	struct callgrind_row *row = pointer;
	g_free(row->name);
	g_free(row->object);
	g_hash_table_unref(row->callers);
	g_hash_table_unref(row->callees);
	g_free(row);
}

static void free_line(void *pointer)
{
	struct callgrind_source_line *line = pointer;
	g_clear_pointer(&line->callees, g_hash_table_unref);
	g_free(line);
}

static void free_file(void *pointer)
{
	struct callgrind_file *file = pointer;
	g_free(file->path);
	g_hash_table_unref(file->lines);
	g_free(file);
}

static void *new_with_values(const struct grouper *grouper, size_t size)
{
	return g_malloc0(size + grouper->costs->width * sizeof(int64_t));
}

static void add_values(const struct grouper *grouper, int64_t *sums, const int64_t *values)
{
	for (size_t i = 0; i < grouper->costs->width; i++)
		cost_add(&sums[i], values[i]);
}

const char *callgrind_costs_shorten(const char *path, const char *working_directory)
{
	size_t length = strlen(working_directory);
	return g_str_has_prefix(path, working_directory) && path[length] == '/' ? path + length + 1
										: path;
}

static struct callgrind_file *file_of(struct grouper *grouper, uint32_t source)
{
	const char *path = profile_source(grouper->profile, source)->path;
	path = *path ? callgrind_costs_shorten(path, grouper->working_directory)
		     : CALLGRIND_UNKNOWN_FILE;
	struct callgrind_file *file = g_hash_table_lookup(grouper->costs->files, path);
	if (!file) {
		file = g_new(struct callgrind_file, 1);
		*file = (struct callgrind_file){ g_strdup(path), new_map(free_line) };
		g_hash_table_insert(grouper->costs->files, file->path, file);
	}
	return file;
}

/* Functions of one name and file share a row, even if they are in different objects. */
static struct callgrind_row *find_row(struct grouper *grouper, const struct callgrind_site *site)
{
	const struct function *function = profile_function(grouper->profile, site->function);
	struct callgrind_file *file = file_of(grouper, site->source);
	g_autofree char *raw_name = g_strconcat(file->path, ":", function->name, NULL);
	g_autofree char *name = text_printable(raw_name);
	struct callgrind_row *row = g_hash_table_lookup(grouper->costs->rows, name);
	if (!row) {
		row = new_with_values(grouper, sizeof(*row));
		row->name = g_steal_pointer(&name);
		row->file = file;
		row->callers = new_map(g_free);
		row->callees = new_map(g_free);
		g_hash_table_insert(grouper->costs->rows, row->name, row);
	}
	const struct image *image = profile_image(grouper->profile, function->image);
	const char *object = *image->path ? image->path : image->name;
	if (!row->object && site->source == function->source &&
	    profile_count(grouper->profile, PROFILE_IMAGES) > 1)
		row->object = text_printable(*object ? object : "???");
	return row;
}

static struct callgrind_row *row_of(struct grouper *grouper, const struct callgrind_site *site)
{
	void *key = GSIZE_TO_POINTER((size_t)site->source << 32 | site->function);
	struct callgrind_row *row = g_hash_table_lookup(grouper->rows_by_site, key);
	if (!row) {
		row = find_row(grouper, site);
		g_hash_table_insert(grouper->rows_by_site, key, row);
	}
	return row;
}

static struct callgrind_source_line *line_of(struct grouper *grouper, struct callgrind_file *file,
					     uint32_t number)
{
	struct callgrind_source_line *line =
		g_hash_table_lookup(file->lines, GUINT_TO_POINTER(number));
	if (!line) {
		line = new_with_values(grouper, sizeof(*line));
		line->number = number;
		g_hash_table_insert(file->lines, GUINT_TO_POINTER(number), line);
	}
	return line;
}

static void add_calls(struct grouper *grouper, GHashTable *map, struct callgrind_row *other,
		      const struct callgrind_line *line, bool with_costs)
{
	struct callgrind_calls *calls = g_hash_table_lookup(map, other);
	if (!calls) {
		calls = new_with_values(grouper, sizeof(*calls));
		calls->other = other;
		g_hash_table_insert(map, other, calls);
	}
	cost_add(&calls->count, line->count);
	if (with_costs)
		add_values(grouper, calls->values, line->values);
}

static void add_line(struct grouper *grouper, const struct callgrind_line *line)
{
	struct callgrind_row *row = row_of(grouper, &line->from);
	struct callgrind_source_line *place = line_of(grouper, row->file, line->from.line);
	if (line->kind == CALLGRIND_SELF) {
		place->has_own_costs = true;
		add_values(grouper, place->values, line->values);
		add_values(grouper, grouper->costs->totals, line->values);
		return;
	}
	struct callgrind_row *callee = row_of(grouper, &line->to);
	callee->is_called = true;
	if (!place->callees)
		place->callees = new_map(g_free);
	/* The outer and the inner calls of a recursion share a line, and the outer hold the rest.
	 */
	add_calls(grouper, place->callees, callee, line, line->kind == CALLGRIND_CALL);
	add_calls(grouper, row->callees, callee, line, true);
	add_calls(grouper, callee->callers, row, line, true);
}

/* A row that is called costs what its outermost calls do; any other, itself and its own calls. */
static void add_to_rows(struct grouper *grouper, const struct callgrind_line *line,
			bool is_inclusive)
{
	bool is_call = is_inclusive && line->kind == CALLGRIND_CALL;
	if (is_call)
		add_values(grouper, row_of(grouper, &line->to)->values, line->values);
	if (!line->from.function || (!is_call && line->kind != CALLGRIND_SELF))
		return;
	struct callgrind_row *row = row_of(grouper, &line->from);
	if (!is_inclusive || !row->is_called)
		add_values(grouper, row->values, line->values);
}

struct callgrind_costs *callgrind_costs_new(const struct query *query, bool is_inclusive)
{
	struct callgrind_costs *costs = g_new0(struct callgrind_costs, 1);
	costs->width = profile_count(query->profile, PROFILE_METRICS) - 1;
	costs->is_inclusive = is_inclusive;
	costs->rows = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_row);
	costs->files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_file);
	g_autofree char *working_directory = g_get_current_dir();
	g_autoptr(GHashTable) rows_by_site = new_map(NULL);
	struct grouper grouper = { costs, query->profile, working_directory, rows_by_site };

	SCOPED(table) lines;
	callgrind_lines_collect(query, (struct callgrind_detail){ .lines = true }, &lines);
	table_for_each(id, &lines) {
		const struct callgrind_line *line = table_row(&lines, id);
		if (line->from.function)
			add_line(&grouper, line);
	}
	table_for_each(id, &lines)
		add_to_rows(&grouper, table_row(&lines, id), is_inclusive);
	return costs;
}

void callgrind_costs_free(struct callgrind_costs *costs)
{
	g_hash_table_unref(costs->rows);
	g_hash_table_unref(costs->files);
	g_free(costs);
}
