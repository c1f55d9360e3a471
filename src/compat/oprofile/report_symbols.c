/* The table of symbols: plain, with details, as a call graph, or as a difference. */
#include <inttypes.h>
#include <math.h>

#include "compat/oprofile/report.h"

enum width {
	SAMPLES = 9,
	ALL_SAMPLES = 14,
	PERCENT = 9,
	ALL_PERCENT = 11,
	CHANGE = 10,
	LINE = 28,
	NAME = 25
};

#define RULE "-------------------------------------------------------------------------------\n"

struct printer {
	const struct op_report *report;
	bool has_images;
	bool has_applications;
	int64_t *so_far;
};

struct line {
	struct op_row row;
	const char *indent;
	const int64_t *counts;
	const int64_t *totals;
	int64_t *so_far;
	const struct frame *frame; /* only for a detail */
	const char *suffix;
};

static void print_number(FILE *out, int64_t number, int width)
{
	fprintf(out, "%-*" PRId64 " ", width - 1, number);
}

static void print_heading(const struct printer *printer)
{
	const struct op_report *report = printer->report;
	FILE *out = report->out;
	fputs(report->has_addresses ? "vma      " : "", out);
	for (size_t i = 0; i < report->tables->class_count; i++)
		fprintf(out, "samples  %s%%        %s%s",
			report->is_accumulated ? "cum. samples  " : "",
			report->is_accumulated ? "cum. %     " : "",
			report->earlier ? "diff %    " : "");
	fprintf(out, "%-*s%-*s%-*ssymbol name\n", report->has_lines ? LINE : 0,
		report->has_lines ? "linenr info" : "", printer->has_images ? NAME : 0,
		printer->has_images ? "image name" : "", printer->has_applications ? NAME : 0,
		printer->has_applications ? "app name" : "");
}

static void print_change(const struct op_report *report, const struct line *line, size_t class)
{
	struct op_tables *earlier = report->earlier;
	int64_t before = op_tables_symbol(earlier, table_find(&earlier->symbols, line->row.symbol))
				 ->counts[class];
	if (line->row.tables == earlier || !before) {
		op_text_cell(report->out,
			     line->row.tables == earlier ? "---"
			     : line->counts[class]	 ? "+++"
							 : "      0",
			     CHANGE);
		return;
	}
	double ratio = (double)line->counts[class] / (double)MAX(line->totals[class], 1) /
		       ((double)before / (double)earlier->totals[class]);
	double change = 100 * (ratio - 1);
	char text[32];
	snprintf(text, sizeof(text), "%+7.*f", fabs(change) >= 100 ? 3 : 4, change);
	op_text_cell(report->out, fabs(change) < 0.00005 ? "      0" : text, CHANGE);
}

static void print_counts(const struct op_report *report, const struct line *line)
{
	bool has_gone = line->row.tables == report->earlier;
	for (size_t i = 0; i < report->tables->class_count; i++) {
		print_number(report->out, line->counts[i], SAMPLES);
		cost_add(&line->so_far[i], has_gone ? 0 : line->counts[i]);
		if (report->is_accumulated)
			print_number(report->out, line->so_far[i], ALL_SAMPLES);
		op_text_cell(report->out,
			     has_gone ? "---"
				      : op_text_percent(line->counts[i], line->totals[i]).text,
			     PERCENT);
		if (report->is_accumulated)
			op_text_cell(report->out,
				     op_text_percent(line->so_far[i], line->totals[i]).text,
				     ALL_PERCENT);
		if (report->earlier)
			print_change(report, line, i);
	}
}

static void print_line(const struct printer *printer, const struct line *line)
{
	const struct op_report *report = printer->report;
	const struct op_symbol *symbol = line->row.symbol;
	fputs(line->indent ?: "", report->out);
	if (report->has_addresses)
		fprintf(report->out, "%08" PRIx64 " ", line->row.address);
	print_counts(report, line);
	if (report->has_lines) {
		const char *path =
			profile_source(line->row.tables->input->profile,
				       line->frame ? line->frame->source : symbol->function->source)
				->path;
		g_autofree char *place =
			g_strdup_printf("%s:%u", op_text_path(path, report->has_long_names),
					line->frame ? line->frame->line : symbol->function->line);
		op_text_cell(report->out, *path ? place : "(no location information)", LINE);
	}
	if (!line->frame && printer->has_images)
		op_text_cell(report->out, op_text_path(symbol->image, report->has_long_names),
			     NAME);
	if (!line->frame && printer->has_applications)
		op_text_cell(report->out, op_text_path(symbol->application, report->has_long_names),
			     NAME);
	if (!line->frame)
		op_text_cell(report->out, symbol->name, 0);
	fprintf(report->out, "%s\n", line->suffix ?: "");
}

static void print_own_line(const struct printer *printer, const struct op_row *row)
{
	print_line(printer, &(struct line){ *row, .counts = row->symbol->counts,
					    row->tables->totals, printer->so_far });
}

static void print_details(const struct printer *printer, const struct op_row *row)
{
	const struct op_tables *tables = row->tables;
	g_autofree int64_t *so_far = g_new0(int64_t, tables->class_count);
	struct line line = { *row, "  ",
			     .totals = printer->report->has_global_percent ? tables->totals
									   : row->symbol->counts,
			     so_far };
	op_tables_for_each_detail(id, tables, row->id)
	{
		const struct op_detail *detail = table_row(&tables->details, id);
		const struct location *location =
			profile_location(tables->input->profile, detail->location);
		line.row.address = location->address;
		line.counts = detail->counts;
		line.frame = profile_frame(tables->input->profile, location->frame);
		print_line(printer, &line);
	}
}

/* Callers rise towards the function, and callees fall from it, with its own samples among them. */
static void print_edges(const struct printer *printer, const struct op_row *row,
			const GArray *edges, bool are_callers)
{
	const struct op_report *report = printer->report;
	struct op_tables *tables = row->tables;
	g_autofree int64_t *sums = g_new0(int64_t, 2 * tables->class_count);
	for (size_t i = 0; i < edges->len; i++)
		op_tables_add(tables, sums,
			      ((struct op_edge *)table_row(&tables->edges,
							   g_array_index(edges, uint32_t, i)))
				      ->counts);
	if (!are_callers)
		op_tables_add(tables, sums, row->symbol->counts);
	struct line self = { *row,
			     "  ",
			     row->symbol->counts,
			     report->has_global_percent ? tables->totals : sums,
			     sums + tables->class_count,
			     .suffix = " [self]" };
	bool owes_self = !are_callers;
	for (size_t i = 0; i < edges->len; i++) {
		const struct op_edge *edge = table_row(
			&tables->edges,
			g_array_index(edges, uint32_t, are_callers ? edges->len - 1 - i : i));
		if (owes_self && op_tables_compare(tables, self.counts, edge->counts) <= 0) {
			print_line(printer, &self);
			owes_self = false;
		}
		const struct op_symbol *other =
			op_tables_symbol(tables, are_callers ? edge->caller : edge->callee);
		struct op_row other_row = { tables, other,
					    .address =
						    report->has_addresses
							    ? op_tables_address(tables, other, NULL)
							    : 0 };
		print_line(printer, &(struct line){ other_row, "  ", edge->counts, self.totals,
						    .so_far = self.so_far });
	}
	if (owes_self)
		print_line(printer, &self);
}

static void print_graph(const struct printer *printer, const GArray *rows)
{
	g_autoptr(GPtrArray) callers = op_report_edges(printer->report->tables, true);
	g_autoptr(GPtrArray) callees = op_report_edges(printer->report->tables, false);
	fputs(RULE, printer->report->out);
	for (size_t i = 0; i < rows->len; i++) {
		const struct op_row *row = &g_array_index(rows, struct op_row, i);
		print_edges(printer, row, callers->pdata[row->id], true);
		print_own_line(printer, row);
		print_edges(printer, row, callees->pdata[row->id], false);
		fputs(RULE, printer->report->out);
	}
}

static void notice_names(struct printer *printer, const struct op_symbol *symbol,
			 const struct op_symbol *first)
{
	printer->has_images |= symbol->image != first->image;
	printer->has_applications |= symbol->application != first->application &&
				     !(printer->report->tables->merging & OP_MERGE_LIBRARIES);
}

void op_report_symbols(const struct op_report *report)
{
	const struct op_tables *tables = report->tables;
	g_autoptr(GArray) rows = op_report_rows(report);
	g_autofree int64_t *so_far = g_new0(int64_t, tables->class_count);
	struct printer printer = { report, .so_far = so_far };
	for (size_t i = 0; i < rows->len; i++)
		notice_names(&printer, g_array_index(rows, struct op_row, i).symbol,
			     g_array_index(rows, struct op_row, 0).symbol);
	for (uint32_t id = 1; report->has_edges && id < tables->symbols.count; id++)
		notice_names(&printer, op_tables_symbol(tables, id), op_tables_symbol(tables, 1));
	if (!report->has_no_header)
		print_heading(&printer);
	if (report->has_edges)
		print_graph(&printer, rows);
	for (size_t i = 0; !report->has_edges && i < rows->len; i++) {
		print_own_line(&printer, &g_array_index(rows, struct op_row, i));
		if (report->has_details)
			print_details(&printer, &g_array_index(rows, struct op_row, i));
	}
}
