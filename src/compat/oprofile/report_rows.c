/* Which symbols a report shows, and in what order. */
#include <string.h>

#include "compat/oprofile/report.h"

static int compare_by(const struct op_report *report, enum op_sort_key key,
		      const struct op_row *left, const struct op_row *right)
{
	const struct op_symbol *one = left->symbol, *other = right->symbol;
	switch (key) {
	case OP_SORT_SAMPLE:
		return op_tables_compare(report->tables, one->counts, other->counts);
	case OP_SORT_IMAGE:
		return strcmp(one->image, other->image);
	case OP_SORT_APPLICATION:
		return strcmp(one->application, other->application);
	case OP_SORT_SYMBOL:
		return strcmp(one->name, other->name);
	case OP_SORT_DEBUG:
		return strcmp(profile_source(left->tables->input->profile, one->function->source)
				      ->path,
			      profile_source(right->tables->input->profile, other->function->source)
				      ->path)
			       ?: (one->function->line > other->function->line) -
					  (one->function->line < other->function->line);
	default:
		return (left->address > right->address) - (left->address < right->address);
	}
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct op_report *report = context;
	int order = 0;
	for (size_t i = 0; !order && i < report->order_count + OP_SORT_KEY_COUNT; i++)
		order = compare_by(report,
				   i < report->order_count ? report->order[i]
							   : i - report->order_count,
				   left, right);
	return report->is_reversed ? -order : order;
}

static void add_rows(const struct op_report *report, struct op_tables *tables, GArray *rows)
{
	bool needs_address = report->has_addresses;
	for (size_t i = 0; i < report->order_count; i++)
		needs_address |= report->order[i] == OP_SORT_ADDRESS;
	table_for_each(id, &tables->symbols) {
		const struct op_symbol *symbol = op_tables_symbol(tables, id);
		if (symbol->is_chosen &&
		    op_tables_reach(tables, symbol->counts, report->threshold) &&
		    (tables == report->tables || !table_find(&report->tables->symbols, symbol)))
			g_array_append_vals(
				rows,
				&(struct op_row){ tables, symbol, id,
						  needs_address
							  ? op_tables_address(tables, symbol, NULL)
							  : 0 },
				1);
	}
}

GArray *op_report_rows(const struct op_report *report)
{
	GArray *rows = g_array_new(false, false, sizeof(struct op_row));
	add_rows(report, report->tables, rows);
	if (report->earlier)
		add_rows(report, report->earlier, rows);
	g_array_sort_with_data(rows, compare_rows, (void *)report);
	return rows;
}

static int compare_edges(const void *left, const void *right, void *context)
{
	const struct op_tables *tables = context;
	const struct op_edge *one = table_row(&tables->edges, *(const uint32_t *)left),
			     *other = table_row(&tables->edges, *(const uint32_t *)right);
	return op_tables_compare(tables, one->counts, other->counts);
}

GPtrArray *op_report_edges(const struct op_tables *tables, bool are_callers)
{
	GPtrArray *lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	while (lists->len < tables->symbols.count)
		g_ptr_array_add(lists, g_array_new(false, false, sizeof(uint32_t)));
	table_for_each(id, &tables->edges) {
		const struct op_edge *edge = table_row(&tables->edges, id);
		g_array_append_val(
			(GArray *)lists->pdata[are_callers ? edge->callee : edge->caller], id);
	}
	for (size_t i = 0; i < lists->len; i++)
		g_array_sort_with_data(lists->pdata[i], compare_edges, (void *)tables);
	return lists;
}
