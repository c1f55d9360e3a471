/* Prints a profile's description for people. */
#include "query/summary.h"
#include "query/titles.h"
#include "render/info.h"
#include "text/grid.h"
#include "text/suggestion.h"
#include "text/units.h"

#define TITLE_MARGIN 40 /* what the other columns of a process take */

static void add_fact(struct grid *grid, const char *name, const char *value)
{
	if (!*value)
		return;
	grid_add(grid, INK_DIM, name);
	grid_add(grid, INK_PLAIN, value);
}

static void add_amount(struct grid *grid, const char *name, int64_t value, const char *unit)
{
	add_fact(grid, name, value ? units_value(value, unit).text : "");
}

static void print_run(const json_t *run, const struct terminal *terminal)
{
	AUTO(grid) grid = grid_new();
	grid_add_column(grid, "", GRID_LEFT);
	grid_add_column(grid, "", GRID_LEFT);
	add_fact(grid, "command", json_get_text(run, "command"));
	add_fact(grid, "made by", json_get_text(run, "engine"));
	add_fact(grid, "host", json_get_text(run, "host"));
	add_fact(grid, "machine", json_get_text(run, "machine"));
	add_fact(grid, "started", json_get_text(run, "start"));
	add_amount(grid, "duration", json_get_integer(run, "duration_ns"), "ns");
	if (json_object_get(run, "exit_status"))
		add_fact(grid, "exit status",
			 units_count(json_get_integer(run, "exit_status")).text);
	add_fact(grid, "finished", json_is_true(json_object_get(run, "finished")) ? "" : "no");
	add_fact(grid, "calls",
		 json_is_true(json_object_get(run, "stacks")) ? "" : "arcs, no stacks");
	json_t *settings = json_object_get(run, "settings");
	for (void *at = json_object_iter(settings); at; at = json_object_iter_next(settings, at))
		add_fact(grid, json_object_iter_key(at),
			 json_string_value(json_object_iter_value(at)));
	add_amount(grid, "lost samples", json_get_integer(run, "lost"), "count");
	add_amount(grid, "unsampled kernel time", json_get_integer(run, "unsampled_ns"), "ns");
	const json_t *notes = json_object_get(run, "notes");
	for (size_t i = 0; i < json_array_size(notes); i++)
		add_fact(grid, "note", json_string_value(json_array_get(notes, i)));
	grid_print(grid, terminal);
}

static void add_metric(struct grid *grid, const json_t *metric)
{
	int64_t total = json_get_integer(metric, "total");
	grid_add(grid, INK_PLAIN, json_get_text(metric, "name"));
	grid_add(grid, INK_PLAIN, units_value(total, json_get_text(metric, "unit")).text);
	grid_add(grid, INK_PLAIN,
		 units_share(share_of(json_get_integer(metric, "truncated"), total)).text);
	int64_t peaks = json_get_integer(metric, "separate_peaks");
	g_autofree char *rule =
		peaks > 1 ? g_strdup_printf("sum of %s separate peaks", units_count(peaks).text)
			  : g_strdup(json_get_text(metric, "rule"));
	grid_add(grid, INK_PLAIN, rule);
}

/* In full and without separators, to be typed. */
static void add_id(struct grid *grid, const json_t *entry, const char *key)
{
	g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, json_get_integer(entry, key));
	grid_add(grid, INK_PLAIN, json_get_integer(entry, key) ? id : "");
}

static void add_process(struct grid *grid, const json_t *process)
{
	int64_t threads = (int64_t)json_array_size(json_object_get(process, "threads"));
	grid_add(grid, INK_PLAIN, json_get_text(process, "name"));
	add_id(grid, process, "pid");
	grid_add(grid, INK_PLAIN, units_count(threads).text);
	grid_add(grid, INK_PLAIN, json_get_text(process, "title"));
}

/* A copy of the list in which titles fit in `width`. */
static json_t *shorten_titles(const json_t *processes, size_t width)
{
	json_t *copy = json_deep_copy(processes);
	size_t count = json_array_size(copy);
	g_autofree const char **titles = g_new(const char *, count);
	for (size_t i = 0; i < count; i++)
		titles[i] = json_get_text(json_array_get(processes, i), "title");
	g_auto(GStrv) shortened = titles_shorten(titles, count, width);
	for (size_t i = 0; i < count; i++)
		json_set_text(json_array_get(copy, i), "title", shortened[i]);
	return copy;
}

static void add_image(struct grid *grid, const json_t *image)
{
	grid_add(grid, INK_PLAIN, json_get_text(image, "name"));
	grid_add(grid, INK_PLAIN, json_get_text(image, "machine"));
	grid_add(grid, INK_PLAIN, json_get_text(image, "build_id"));
	grid_add(grid, INK_PLAIN, json_get_text(image, "path"));
}

static void add_mark(struct grid *grid, const json_t *mark)
{
	add_id(grid, mark, "number");
	grid_add(grid, INK_PLAIN, json_get_text(mark, "name"));
	grid_add(grid, INK_PLAIN, units_value(json_get_integer(mark, "time_ns"), "ns").text);
	add_id(grid, mark, "pid");
}

static void add_series(struct grid *grid, const json_t *series)
{
	const char *unit = json_get_text(series, "unit");
	grid_add(grid, INK_PLAIN, json_get_text(series, "name"));
	add_id(grid, series, "pid");
	grid_add(grid, INK_PLAIN, units_count(json_get_integer(series, "points")).text);
	grid_add(grid, INK_PLAIN, units_value(json_get_integer(series, "maximum"), unit).text);
	grid_add(grid, INK_PLAIN,
		 units_value(json_get_integer(series, "maximum_time_ns"), "ns").text);
	grid_add(grid, INK_PLAIN, units_value(json_get_integer(series, "first"), unit).text);
	grid_add(grid, INK_PLAIN, units_value(json_get_integer(series, "last"), unit).text);
	grid_add(grid, INK_PLAIN,
		 units_signed(json_get_integer(series, "growth"), unit, true).text);
	grid_add(grid, INK_PLAIN, json_get_text(series, "process"));
}

static void add_spans(struct grid *grid, const json_t *spans)
{
	grid_add(grid, INK_PLAIN, json_get_text(spans, "name"));
	grid_add(grid, INK_PLAIN, units_count(json_get_integer(spans, "count")).text);
	grid_add(grid, INK_PLAIN, units_count(json_get_integer(spans, "recorded")).text);
}

static const struct section {
	const char *key;
	void (*add_row)(struct grid *grid, const json_t *entry);
	const char *headings[10];
	enum grid_align aligns[9];
	const char *hint;  /* the command that tells more, or NULL */
	const char *order; /* the member whose largest values come first, or NULL */
} sections[] = {
	{ .key = "metrics",
	  .add_row = add_metric,
	  .headings = { "metric", "total", "truncated", "rule" },
	  .aligns = { GRID_LEFT, GRID_RIGHT, GRID_RIGHT, GRID_LEFT } },
	{ .key = "processes",
	  .add_row = add_process,
	  .headings = { "process", "pid", "threads", "command" },
	  .aligns = { GRID_LEFT, GRID_RIGHT, GRID_RIGHT, GRID_NAME } },
	{ .key = "images",
	  .add_row = add_image,
	  .headings = { "image", "machine", "build id", "path" },
	  .aligns = { GRID_LEFT, GRID_LEFT, GRID_LEFT, GRID_NAME } },
	{ .key = "marks",
	  .add_row = add_mark,
	  .headings = { "mark", "name", "time", "pid" },
	  .aligns = { GRID_RIGHT, GRID_NAME, GRID_RIGHT, GRID_RIGHT } },
	{ .key = "spans",
	  .add_row = add_spans,
	  .headings = { "span", "calls", "recorded" },
	  .aligns = { GRID_NAME, GRID_RIGHT, GRID_RIGHT },
	  .hint = "report --spans" },
	{ .key = "series",
	  .add_row = add_series,
	  .headings = { "series", "pid", "points", "highest", "at", "first", "last", "growth",
			"process" },
	  .aligns = { GRID_LEFT, GRID_RIGHT, GRID_RIGHT, GRID_RIGHT, GRID_RIGHT, GRID_RIGHT,
		      GRID_RIGHT, GRID_RIGHT, GRID_NAME },
	  .order = "growth" },
};

static size_t shown_count(const json_t *list, size_t max_rows)
{
	return max_rows ? MIN(max_rows, json_array_size(list)) : json_array_size(list);
}

static void print_rest(const json_t *list, size_t shown, const struct terminal *terminal)
{
	if (shown < json_array_size(list))
		fprintf(terminal->out, "  … and %zu more, which --all shows\n",
			json_array_size(list) - shown);
}

static int compare_entries(const void *left, const void *right, void *key)
{
	int64_t a = json_get_integer(*(json_t *const *)left, key),
		b = json_get_integer(*(json_t *const *)right, key);
	return (a < b) - (a > b);
}

static GPtrArray *sort_entries(const json_t *list, const char *key)
{
	GPtrArray *entries = g_ptr_array_new();
	for (size_t i = 0; i < json_array_size(list); i++)
		g_ptr_array_add(entries, json_array_get(list, i));
	if (key)
		g_ptr_array_sort_with_data(entries, compare_entries, (char *)key);
	return entries;
}

void info_print(const json_t *info, size_t max_rows, const struct terminal *terminal)
{
	const json_t *runs = json_object_get(info, "runs");
	for (size_t i = 0; i < shown_count(runs, max_rows); i++) {
		fputs(i ? "\n" : "", terminal->out);
		print_run(json_array_get(runs, i), terminal);
	}
	print_rest(runs, shown_count(runs, max_rows), terminal);

	const json_t *gaps = json_object_get(info, "gaps");
	for (size_t i = 0; i < json_array_size(gaps); i++) {
		fputs(i ? "" : "\n", terminal->out);
		terminal_line(terminal, INK_YELLOW, json_get_text(json_array_get(gaps, i), "text"));
	}

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		const struct section *section = &sections[i];
		const json_t *list = json_object_get(info, section->key);
		size_t shown = shown_count(list, section->add_row == add_metric ? 0 : max_rows);
		if (!shown)
			continue;
		AUTO(grid) grid = grid_new();
		for (size_t column = 0; section->headings[column]; column++)
			grid_add_column(grid, section->headings[column], section->aligns[column]);
		g_autoptr(json_t) fitted =
			section->add_row == add_process
				? shorten_titles(list, terminal_room(terminal, TITLE_MARGIN))
				: NULL;
		g_autoptr(GPtrArray) entries = sort_entries(fitted ?: list, section->order);
		for (size_t row = 0; row < shown; row++)
			section->add_row(grid, entries->pdata[row]);
		fputc('\n', terminal->out);
		grid_print(grid, terminal);
		print_rest(list, shown, terminal);
		if (!section->hint)
			continue;
		g_autofree char *hint = g_strconcat("  ", suggestion("%s", section->hint),
						    " shows how long they took", NULL);
		terminal_line(terminal, INK_DIM, hint);
	}
}
