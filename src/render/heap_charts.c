/* The drawn parts of a heap profile's summary: the sizes of allocations, and the timeline. */
#include <math.h>

#include "query/summary.h"
#include "render/heap_summary.h"
#include "text/units.h"

#define MAX_SIZE_ROWS 6
#define MAX_SIZE_CLASSES 64
#define BAR_WIDTH 12
#define BESIDE_BARS 41
#define BESIDE_TIMELINE 32
#define TIMELINE_WIDTH 44
#define EIGHTHS 8

/* Joins the neighbours that matter least, so that the detail stays where the program is busy. */
static GArray *join_sizes(const struct heap_summary *summary)
{
	int64_t count = heap_summary_figure(summary, "alloc-count")->total;
	int64_t bytes = heap_summary_figure(summary, "alloc-bytes")->total;
	GArray *joined = g_array_new(false, false, sizeof(struct size_class));
	g_array_append_vals(joined, summary->sizes->data,
			    MIN(summary->sizes->len, MAX_SIZE_CLASSES));
	struct size_class *rows = (struct size_class *)joined->data;
	while (joined->len > MAX_SIZE_ROWS) {
		size_t lightest = 0;
		double least = INFINITY;
		for (size_t i = 0; i + 1 < joined->len; i++) {
			double weight = share_of(rows[i].count, count) +
					share_of(rows[i].bytes, bytes) +
					share_of(rows[i + 1].count, count) +
					share_of(rows[i + 1].bytes, bytes);
			lightest = weight < least ? i : lightest;
			least = MIN(least, weight);
		}
		cost_add(&rows[lightest + 1].count, rows[lightest].count);
		cost_add(&rows[lightest + 1].bytes, rows[lightest].bytes);
		g_array_remove_index(joined, lightest);
	}
	return joined;
}

static int bar_width(const struct terminal *terminal)
{
	return (int)MIN(terminal_room(terminal, BESIDE_BARS) / 2, BAR_WIDTH);
}

/* Returns the columns that it took. */
static int print_bar(const struct terminal *terminal, double share)
{
	static const char *const ends[EIGHTHS] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	int eighths = (int)ceil(CLAMP(share, 0, 1) * bar_width(terminal) * EIGHTHS);
	g_autoptr(GString) bar = g_string_new(eighths ? " " : "");
	for (int i = 0; i < eighths / EIGHTHS; i++)
		g_string_append(bar, "█");
	terminal_write(terminal, INK_GREEN, g_string_append(bar, ends[eighths % EIGHTHS])->str);
	return (int)terminal_width_of(bar->str);
}

void heap_summary_print_sizes(const struct heap_summary *summary, const struct terminal *terminal)
{
	if (!summary->sizes->len)
		return;
	g_autoptr(GArray) rows = join_sizes(summary);
	heap_summary_print_title(terminal, "Sizes");
	g_autofree char *heading =
		g_strdup_printf("%13s%*s", "calls", bar_width(terminal) + 13, "bytes");
	terminal_line(terminal, INK_DIM, heading);
	for (size_t i = 0; i < rows->len; i++) {
		const struct size_class *row = &g_array_index(rows, struct size_class, i);
		g_autoptr(GString) limit = g_string_new(units_value(row->most, "bytes").text);
		g_string_replace(limit, ".0 ", " ", 1);
		fprintf(terminal->out, "   ≤%8s  %13s", limit->str, units_count(row->count).text);
		int taken = print_bar(
			terminal,
			share_of(row->count, heap_summary_figure(summary, "alloc-count")->total));
		fprintf(terminal->out, "%*s", bar_width(terminal) + 13 - taken,
			units_value(row->bytes, "bytes").text);
		print_bar(terminal,
			  share_of(row->bytes, heap_summary_figure(summary, "alloc-bytes")->total));
		fputc('\n', terminal->out);
	}
	fputc('\n', terminal->out);
}

/* What all series are drawn in. */
struct axes {
	int64_t start;
	int64_t end;
	int64_t top;
};

static int64_t highest_of(const GArray *points)
{
	int64_t highest = 0;
	for (size_t i = 0; i < points->len; i++)
		highest = MAX(highest, g_array_index(points, struct point, i).value);
	return highest;
}

static void widen(struct axes *axes, const GArray *points)
{
	if (!points->len)
		return;
	axes->start = MIN(axes->start, g_array_index(points, struct point, 0).time);
	axes->end = MAX(axes->end, g_array_index(points, struct point, points->len - 1).time);
	axes->top = MAX(axes->top, highest_of(points));
}

/* A column shows its highest reading, so no peak is lost; one with none repeats the last. */
static void print_series(const struct terminal *terminal, const char *name, const GArray *points,
			 const struct axes *axes)
{
	if (!points->len)
		return;
	g_autoptr(GString) line = g_string_new(NULL);
	const struct point *next = (const struct point *)points->data;
	const struct point *end = next + points->len;
	int64_t last = 0;
	int width = (int)MIN(terminal_room(terminal, BESIDE_TIMELINE), TIMELINE_WIDTH);
	for (int column = 1; column <= width; column++) {
		int64_t level = last;
		for (const struct point *first = next;
		     next < end &&
		     share_of(next->time - axes->start, axes->end - axes->start) * width <= column;
		     next++) {
			level = next == first ? next->value : MAX(level, next->value);
			last = next->value;
		}
		g_string_append(line, terminal_bar(share_of(level, axes->top)));
	}
	fprintf(terminal->out, "%12s  ", name);
	terminal_write(terminal, INK_GREEN, line->str);
	fprintf(terminal->out, "  up to %s\n", units_value(highest_of(points), "bytes").text);
}

static struct number_text time_text(int64_t time)
{
	return units_value(MIN(time, INT64_MAX / 1000) * 1000, "ns");
}

void heap_summary_print_timeline(const struct heap_summary *summary,
				 const struct terminal *terminal)
{
	const struct query *query = summary->query;
	const struct process *process = profile_process(query->profile, summary->process);
	struct axes axes = { .start = MAX(MAX(process->start, 0), query->since) };
	widen(&axes, summary->heap_points);
	widen(&axes, summary->rss_points);
	if (!axes.top || axes.end <= axes.start)
		return;
	g_autoptr(GString) line = g_string_new(NULL);
	g_string_printf(line, "%s to %s", time_text(axes.start).text, time_text(axes.end).text);
	if (profile_count(query->profile, PROFILE_PROCESSES) > 2)
		g_string_append_printf(line, " in %s (%u)", process->name, process->pid);
	if (query_filters_stacks(query) || query->kept_threads)
		g_string_append(line, ", of the whole process");
	terminal_line_from(terminal, heap_summary_print_title(terminal, "Timeline"), INK_PLAIN,
			   line->str);
	print_series(terminal, "heap", summary->heap_points, &axes);
	print_series(terminal, "RSS", summary->rss_points, &axes);
	fputc('\n', terminal->out);
}
