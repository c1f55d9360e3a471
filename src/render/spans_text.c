/* The report of spans for people. */
#include <inttypes.h>

#include "render/spans.h"
#include "text/grid.h"
#include "text/short_names.h"
#include "text/text.h"
#include "text/units.h"

#define SEPARATOR " · "
#define BAR_WIDTH 40
#define MAX_DETAILED_NAMES 5
#define MAX_INDENT 40
#define BESIDE_INDENT 72
#define MIN_COMMAND_WIDTH 24
#define BESIDE_COMMAND 28
#define BESIDE_BAR 36
#define FEW_SAMPLES 10
/* Below this share of the slow calls' time, their samples leave something to explain. */
#define EXPLAINED_SHARE 0.75

static void add_time(struct grid *grid, enum ink ink, const json_t *object, const char *key)
{
	bool is_known = json_is_integer(json_object_get(object, key));
	grid_add(grid, ink, is_known ? units_value(json_get_integer(object, key), "ns").text : "");
}

static void add_columns(struct grid *grid, const char *const *figures, const char *last)
{
	for (; *figures; figures++)
		grid_add_column(grid, *figures, GRID_RIGHT);
	grid_add_column(grid, last, GRID_NAME);
}

G_GNUC_PRINTF(3, 4)
static void print_line(const struct terminal *terminal, enum ink ink, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	terminal_line(terminal, ink, line);
}

static void print_heading(const json_t *spans, const struct terminal *terminal)
{
	g_autofree char *whole = text_printable(json_get_text(spans, "command"));
	g_autofree char *command = terminal_cut_end(
		whole, MAX(terminal_room(terminal, BESIDE_COMMAND), MIN_COMMAND_WIDTH));
	int64_t count = json_get_integer(spans, "count");
	print_line(terminal, INK_BOLD, "%s%s%s timed call%s", command, *command ? SEPARATOR : "",
		   units_count(count).text, count == 1 ? "" : "s");
	const json_t *caveats = json_object_get(spans, "caveats");
	for (size_t i = 0; i < json_array_size(caveats); i++)
		terminal_line(terminal, INK_YELLOW, json_string_value(json_array_get(caveats, i)));
}

static void print_names(const json_t *spans, const struct terminal *terminal)
{
	const json_t *rows = json_object_get(spans, "rows");
	AUTO(grid) grid = grid_new();
	add_columns(grid,
		    (const char *[]){ "calls", "median", "p99", "maximum", "total", "unfinished",
				      NULL },
		    "span");
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		int64_t unfinished = json_get_integer(row, "unfinished");
		grid_add(grid, INK_PLAIN, units_count(json_get_integer(row, "count")).text);
		add_time(grid, INK_PLAIN, row, "median_ns");
		add_time(grid, INK_PLAIN, row, "p99_ns");
		add_time(grid, INK_PLAIN, row, "max_ns");
		add_time(grid, INK_PLAIN, row, "total_ns");
		grid_add(grid, INK_PLAIN, unfinished ? units_count(unfinished).text : "");
		grid_add(grid, INK_PLAIN, json_get_text(row, "name"));
	}
	fputc('\n', terminal->out);
	grid_print(grid, terminal);
	int64_t hidden = json_get_integer(spans, "names") - (int64_t)json_array_size(rows);
	if (hidden)
		print_line(terminal, INK_DIM, "  … and %s more, which --all shows",
			   units_count(hidden).text);
}

static void print_histogram(const json_t *row, const struct terminal *terminal)
{
	const json_t *buckets = json_object_get(row, "histogram");
	int64_t most = 0;
	for (size_t i = 0; i < json_array_size(buckets); i++)
		most = MAX(most, json_get_integer(json_array_get(buckets, i), "count"));
	if (!most)
		return;
	AUTO(grid) grid = grid_new();
	add_columns(grid, (const char *[]){ "from", "below", "calls", NULL }, "");
	for (size_t i = 0; i < json_array_size(buckets); i++) {
		const json_t *bucket = json_array_get(buckets, i);
		int64_t count = json_get_integer(bucket, "count");
		int width = (int)((double)count / (double)most *
				  (double)MIN(terminal_room(terminal, BESIDE_BAR), BAR_WIDTH));
		g_autoptr(GString) bar = g_string_new(count && !width ? "▏" : "");
		while (width--)
			g_string_append(bar, "█");
		add_time(grid, INK_PLAIN, bucket, "from_ns");
		add_time(grid, INK_PLAIN, bucket, "to_ns");
		grid_add(grid, count ? INK_PLAIN : INK_DIM, units_count(count).text);
		grid_add(grid, INK_PLAIN, bar->str);
	}
	grid_print(grid, terminal);
	fputc('\n', terminal->out);
}

static void add_call(struct grid *grid, const json_t *call)
{
	bool is_unfinished = json_is_true(json_object_get(call, "unfinished"));
	g_autofree char *duration =
		g_strconcat(is_unfinished ? "over " : "",
			    units_value(json_get_integer(call, "duration_ns"), "ns").text, NULL);
	g_autofree char *thread = g_strdup_printf(
		"%s %" PRId64 "%s", json_get_text(call, "thread"), json_get_integer(call, "tid"),
		json_is_true(json_object_get(call, "migrated")) ? ", ended on another" : "");
	const char *clock = json_get_text(call, "clock"), *time_of_day = strchr(clock, ' ');
	grid_add(grid, INK_PLAIN, duration);
	add_time(grid, INK_PLAIN, call, "cpu_ns");
	add_time(grid, INK_PLAIN, call, "wait_ns");
	grid_add(grid, INK_PLAIN, json_get_text(call, "since"));
	grid_add(grid, INK_PLAIN, json_get_text(call, "until"));
	grid_add(grid, INK_PLAIN, time_of_day ? time_of_day + 1 : "");
	grid_add(grid, INK_PLAIN, thread);
}

static void print_calls(const json_t *row, const struct terminal *terminal)
{
	const json_t *calls = json_object_get(row, "slowest");
	AUTO(grid) grid = grid_new();
	add_columns(grid,
		    (const char *[]){ "slowest", "CPU", "wait", "since", "until", "clock", NULL },
		    "thread");
	for (size_t i = 0; i < json_array_size(calls); i++)
		add_call(grid, json_array_get(calls, i));
	grid_print(grid, terminal);
}

static void add_means(struct grid *grid, enum ink ink, const json_t *means, bool has_others)
{
	grid_add(grid, ink, units_signed(json_get_integer(means, "extra_ns"), "ns", true).text);
	add_time(grid, ink, means, "slow_cpu_ns");
	add_time(grid, ink, means, "slow_wait_ns");
	add_time(grid, ink, has_others ? means : NULL, "other_cpu_ns");
	add_time(grid, ink, has_others ? means : NULL, "other_wait_ns");
}

static void print_doubts(const json_t *contrast, const struct terminal *terminal)
{
	double mean = (double)json_get_integer(contrast, "slow_mean_ns");
	double seen = (double)json_get_integer(contrast, "slow_cpu_ns") +
		      (double)json_get_integer(contrast, "slow_wait_ns");
	int64_t samples = json_get_integer(contrast, "slow_samples");
	bool has_waits = json_is_integer(json_object_get(contrast, "slow_wait_ns"));
	if (seen < EXPLAINED_SHARE * mean)
		print_line(terminal, INK_YELLOW, "%s of the slow calls' time is in no sample%s.",
			   units_share(1 - seen / mean).text,
			   has_waits ? "" : "; record with --wall to see their waits");
	/* A long wait is one sample, and exact. */
	bool has_waited =
		(double)json_get_integer(contrast, "slow_wait_ns") >= EXPLAINED_SHARE * mean;
	if (samples < FEW_SAMPLES && !has_waited)
		print_line(
			terminal, INK_YELLOW,
			"The slow calls have only %d sample%s, so these means are rough; choose more calls, or record with a higher -F.",
			(int)samples, samples == 1 ? "" : "s");
}

static void print_contrast(const json_t *contrast, const struct terminal *terminal)
{
	int64_t others = json_get_integer(contrast, "other_calls");
	g_autofree char *rest = g_strdup_printf(
		", and the other %s took %s", units_count(others).text,
		units_value(json_get_integer(contrast, "other_mean_ns"), "ns").text);
	print_line(terminal, INK_PLAIN, "On average the %s slowest took %s%s. For each call:",
		   units_count(json_get_integer(contrast, "slow_calls")).text,
		   units_value(json_get_integer(contrast, "slow_mean_ns"), "ns").text,
		   others ? rest : "");
	print_doubts(contrast, terminal);
	fputc('\n', terminal->out);

	AUTO(grid) grid = grid_new();
	add_columns(grid,
		    (const char *[]){ "extra", "slow CPU", "slow wait", "other CPU", "other wait",
				      NULL },
		    "function");
	add_means(grid, INK_BOLD, contrast, others);
	grid_add(grid, INK_BOLD, "(the whole call)");
	const json_t *rows = json_object_get(contrast, "rows");
	size_t deepest = MIN(terminal_room(terminal, BESIDE_INDENT) / 2, MAX_INDENT);
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		g_autofree char *indent = g_strnfill(
			2 * MIN((size_t)json_get_integer(row, "depth") - 1, deepest), ' ');
		add_means(grid, INK_PLAIN, row, others);
		grid_add_indented(grid, INK_PLAIN, indent, json_get_text(row, "function"));
	}
	grid_print(grid, terminal);
	fputc('\n', terminal->out);
}

void spans_print(const json_t *spans, bool details_all, const struct terminal *terminal)
{
	print_heading(spans, terminal);
	const json_t *rows = json_object_get(spans, "rows");
	size_t count = json_array_size(rows);
	if (!count)
		return;
	print_names(spans, terminal);
	size_t detailed = details_all ? count : MIN(count, MAX_DETAILED_NAMES);
	size_t width = terminal_room(terminal, 0);
	AUTO(short_names) names = short_names_new(NAMES_AS_FIT);
	for (size_t i = 0; i < detailed; i++)
		short_names_add(names, json_get_text(json_array_get(rows, i), "name"), width);
	for (size_t i = 0; i < detailed; i++) {
		const json_t *row = json_array_get(rows, i);
		const json_t *contrast = json_object_get(row, "contrast");
		fputc('\n', terminal->out);
		terminal_line(terminal, INK_BOLD,
			      short_names_get(names, json_get_text(row, "name"), width));
		if (contrast)
			print_contrast(contrast, terminal);
		else
			print_histogram(row, terminal);
		print_calls(row, terminal);
	}
	if (detailed < count)
		terminal_line(terminal, INK_DIM,
			      "  … --span NAME or --all shows the calls of the other names");
}
