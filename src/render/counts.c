#include "render/counts.h"

#include <math.h>
#include <string.h>

#include "query/ratios.h"
#include "text/csv.h"
#include "text/grid.h"
#include "text/text.h"
#include "text/units.h"

#define WHOLE_RUN (-1)
#define COLUMN_WIDTH 14
#define NOTABLE_COVERAGE 0.995

static char *const csv_columns[] = { "time_ns", "event", "value", "unit", "stddev", "coverage",
				     "name",	"pid",	 "tid",	  "cpu",  NULL };

static bool is_shown(const struct counts_printer *printer, const struct counts_row *row)
{
	bool has_values = false;
	for (size_t i = 0; i < printer->event_count; i++)
		has_values |= row->values[i] != 0;
	return has_values || printer->by != COUNTS_BY_THREAD;
}

static json_t *describe_value(const struct counts_printer *printer, const struct counts *counts,
			      const struct counts_row *row, size_t event)
{
	json_t *object = json_object();
	json_set_text(object, "event", printer->names[event]);
	json_object_set_new(object, "value",
			    counts_coverage(counts, event)
				    ? json_integer(llround(row->values[event]))
				    : json_null());
	json_set_text(object, "unit", printer->units[event]);
	json_object_set_new(object, "coverage", json_real(counts_coverage(counts, event)));
	if (counts->runs > 1)
		json_object_set_new(object, "stddev", json_real(row->deviations[event]));
	struct ratio ratio;
	if (ratio_find(printer->names, printer->event_count, event, &ratio) &&
	    row->values[ratio.denominator])
		json_object_set_new(object, ratio.name,
				    json_real(row->values[event] / row->values[ratio.denominator]));
	if (printer->by == COUNTS_BY_THREAD) {
		json_set_text(object, "name", row->name);
		json_set_integer(object, "pid", row->pid);
	}
	if (printer->by != COUNTS_IN_ALL)
		json_set_integer(object, printer->by == COUNTS_BY_CPU ? "cpu" : "tid", row->key);
	return object;
}

static json_t *describe_rows(const struct counts_printer *printer, const struct counts *counts)
{
	json_t *rows = json_array();
	for (const struct counts_row *row = counts->rows; row < counts->rows + counts->row_count;
	     row++) {
		for (size_t event = 0; is_shown(printer, row) && event < printer->event_count;
		     event++)
			json_array_append_new(rows, describe_value(printer, counts, row, event));
	}
	return rows;
}

static void print_json(const struct counts_printer *printer, const struct counts *counts,
		       int64_t time)
{
	g_autoptr(json_t) whole = json_object();
	json_set_text(whole, "command", printer->command);
	if (time != WHOLE_RUN)
		json_set_integer(whole, "time_ns", time);
	json_set_integer(whole, "elapsed_ns", counts->elapsed);
	json_set_integer(whole, "runs", counts->runs);
	if (counts->runs > 1)
		json_object_set_new(whole, "elapsed_stddev_ns",
				    json_real(counts->elapsed_deviation));
	json_object_set_new(whole, "rows", describe_rows(printer, counts));
	json_dumpf(whole, printer->out, JSON_REAL_PRECISION(6));
	fputc('\n', printer->out);
}

static void print_csv(const struct counts_printer *printer, const struct counts *counts,
		      int64_t time)
{
	if (!printer->has_heading)
		csv_print_heading(printer->out, csv_columns);
	g_autoptr(json_t) rows = describe_rows(printer, counts);
	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_set_integer(json_array_get(rows, i), "time_ns",
				 time == WHOLE_RUN ? counts->elapsed : time);
		csv_print_row(printer->out, csv_columns, json_array_get(rows, i));
	}
}

static struct number_text format_value(const struct counts_printer *printer,
				       const struct counts *counts, const struct counts_row *row,
				       size_t event)
{
	return counts_coverage(counts, event)
		       ? units_value(llround(row->values[event]), printer->units[event])
		       : (struct number_text){ "not counted" };
}

static char *format_spread(const struct counts *counts, double deviation, double mean)
{
	return counts->runs > 1 && mean
		       ? g_strconcat("± ", units_share(deviation / mean).text, NULL)
		       : g_strdup("");
}

static char *interpret(const struct counts_printer *printer, const struct counts *counts,
		       size_t event)
{
	const double *values = counts->rows->values;
	struct ratio ratio;
	if (ratio_find(printer->names, printer->event_count, event, &ratio) &&
	    values[ratio.denominator])
		return g_strconcat(
			units_ratio(values[event], values[ratio.denominator], ratio.is_share).text,
			" ", ratio.heading, NULL);
	if (g_str_equal(printer->units[event], "ns"))
		return g_strconcat(units_ratio(values[event], (double)counts->elapsed, false).text,
				   " CPUs", NULL);
	return g_strconcat(
		units_count(llround(values[event] * 1e9 / (double)MAX(counts->elapsed, 1))).text,
		" a second", NULL);
}

static void print_totals(const struct counts_printer *printer, const struct counts *counts,
			 const struct terminal *terminal)
{
	AUTO(grid) grid = grid_new();
	grid_add_column(grid, counts->runs > 1 ? "mean" : "count", GRID_RIGHT);
	grid_add_column(grid, "spread", GRID_RIGHT);
	grid_add_column(grid, "event", GRID_LEFT);
	grid_add_column(grid, "", GRID_LEFT);
	for (size_t event = 0; event < printer->event_count; event++) {
		g_autofree char *spread = format_spread(counts, counts->rows->deviations[event],
							counts->rows->values[event]);
		g_autofree char *meaning = interpret(printer, counts, event);
		grid_add(grid, INK_PLAIN, format_value(printer, counts, counts->rows, event).text);
		grid_add(grid, INK_DIM, spread);
		grid_add(grid, INK_PLAIN, printer->names[event]);
		grid_add(grid, INK_DIM, meaning);
	}
	grid_print(grid, terminal);
}

/* The widths are fixed, since intervals are printed as they come. A row of NULL gives the heading.
 */
static void print_line(const struct counts_printer *printer, const struct counts *counts,
		       const struct counts_row *row, int64_t time)
{
	FILE *out = printer->out;
	if (time != WHOLE_RUN)
		fprintf(out, "%9s", row ? units_ratio((double)time, 1e9, false).text : "seconds");
	for (size_t event = 0; event < printer->event_count; event++) {
		g_autofree char *name = text_printable(printer->names[event]);
		fprintf(out, "  %*s", (int)MAX(COLUMN_WIDTH, strlen(name)),
			row ? format_value(printer, counts, row, event).text : name);
		g_autofree char *spread =
			row ? format_spread(counts, row->deviations[event], row->values[event])
			    : g_strdup("");
		if (counts->runs > 1)
			fprintf(out, " %*s", 8 + !!*spread, spread);
		struct ratio ratio;
		if (ratio_find(printer->names, printer->event_count, event, &ratio))
			fprintf(out, "  %*s", (int)MAX(6, strlen(ratio.heading)),
				row ? units_ratio(row->values[event],
						  row->values[ratio.denominator], ratio.is_share)
						.text
				    : ratio.heading);
	}
	g_autofree char *thread = text_printable(row ? row->name : "thread");
	if (printer->by != COUNTS_IN_ALL && row)
		fprintf(out, "  %7u", row->key);
	else if (printer->by != COUNTS_IN_ALL)
		fprintf(out, "  %7s", printer->by == COUNTS_BY_CPU ? "cpu" : "tid");
	fprintf(out, printer->by == COUNTS_BY_THREAD ? "  %s\n" : "\n", thread);
}

static void print_lines(const struct counts_printer *printer, const struct counts *counts,
			int64_t time)
{
	if (!printer->has_heading)
		print_line(printer, counts, NULL, time);
	for (size_t i = 0; i < counts->row_count; i++) {
		if (is_shown(printer, &counts->rows[i]))
			print_line(printer, counts, &counts->rows[i], time);
	}
}

static void print_text(const struct counts_printer *printer, const struct counts *counts)
{
	struct terminal terminal = terminal_for(printer->out);
	g_autofree char *spread =
		format_spread(counts, counts->elapsed_deviation, (double)counts->elapsed);
	g_autoptr(GString) headline = g_string_new(NULL);
	g_string_printf(headline, "%s · %s elapsed", printer->command,
			units_value(counts->elapsed, "ns").text);
	if (counts->runs > 1)
		g_string_append_printf(headline, " %s · %u runs", spread, counts->runs);
	terminal_line(&terminal, INK_BOLD, headline->str);
	for (size_t event = 0; event < printer->event_count; event++) {
		double coverage = counts_coverage(counts, event);
		g_autofree char *caveat = g_strdup_printf(
			"%s had a hardware counter %s of the time, and is scaled up to all of it.",
			printer->names[event], units_share(coverage).text);
		if (coverage && coverage < NOTABLE_COVERAGE)
			terminal_line(&terminal, INK_YELLOW, caveat);
	}
	fputc('\n', printer->out);
	if (printer->by == COUNTS_IN_ALL)
		print_totals(printer, counts, &terminal);
	else
		print_lines(printer, counts, WHOLE_RUN);
}

void counts_print_interval(struct counts_printer *printer, const struct counts *counts,
			   int64_t time)
{
	if (printer->format == COUNTS_JSON)
		print_json(printer, counts, time);
	else if (printer->format == COUNTS_CSV)
		print_csv(printer, counts, time);
	else if (time == WHOLE_RUN)
		print_text(printer, counts);
	else
		print_lines(printer, counts, time);
	printer->has_heading = true;
	fflush(printer->out);
}

void counts_print(struct counts_printer *printer, const struct counts *counts)
{
	counts_print_interval(printer, counts, WHOLE_RUN);
}
