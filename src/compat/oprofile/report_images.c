/* The summary by application and image. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "compat/oprofile/report.h"

#define CLASS_WIDTH 17

/* Without an image, it is the sum of the application's. */
struct entry {
	const char *application;
	const char *image;
	/* not in the key */
	uint64_t parent;
	int64_t counts[];
};

struct summary {
	const struct op_report *report;
	struct table entries;
};

static struct entry *entry_at(const struct summary *summary, uint64_t id)
{
	return table_row(&summary->entries, id);
}

static void print_heading(const struct op_report *report, const char *indent)
{
	size_t count = report->tables->class_count;
	if (report->has_no_header)
		return;
	fputs(indent, report->out);
	for (size_t i = 0; i < count; i++) {
		g_autofree char *name = op_text_class_name(report->tables, i);
		if (strlen(name) > CLASS_WIDTH)
			memcpy(name + CLASS_WIDTH - strlen("..."), "...", sizeof("..."));
		g_autofree char *padded = g_strdup_printf("%*s|", CLASS_WIDTH, name);
		op_text_cell(report->out, padded, 0);
	}
	fprintf(report->out, "\n%s", indent);
	for (size_t i = 0; i < count; i++)
		fputs("  samples|      %|", report->out);
	fprintf(report->out, "\n%s", indent);
	for (size_t i = 0; i < count; i++)
		fputs("------------------", report->out);
	fputc('\n', report->out);
}

static void print_entry(const struct op_report *report, const struct entry *entry,
			const int64_t *totals)
{
	fputs(entry->image ? "\t" : "", report->out);
	for (size_t i = 0; i < report->tables->class_count; i++)
		fprintf(report->out, "%9" PRId64 " %s ", entry->counts[i],
			op_text_percent(entry->counts[i], totals[i]).text);
	op_text_cell(report->out,
		     op_text_path(entry->image ?: entry->application, report->has_long_names), 0);
	fputc('\n', report->out);
}

static int compare_entries(const struct op_report *report, const struct entry *left,
			   const struct entry *right)
{
	int order = op_tables_compare(report->tables, left->counts, right->counts)
			    ?: strcmp(left->image ?: left->application,
				      right->image ?: right->application);
	return report->is_reversed ? -order : order;
}

/* Each application comes just before its images. */
static int compare_ids(const void *one, const void *other, void *context)
{
	const struct summary *summary = context;
	const struct entry *left = entry_at(summary, *(const uint32_t *)one),
			   *right = entry_at(summary, *(const uint32_t *)other);
	return compare_entries(summary->report, entry_at(summary, left->parent), entry_at(summary, right->parent)) ?: !!left->image - !!right->image ?: compare_entries(summary->report, left, right);
}

static void sum_up(struct summary *summary)
{
	const struct op_tables *tables = summary->report->tables;
	g_autofree struct entry *key = g_malloc0(summary->entries.row_size);
	table_for_each(id, &tables->symbols) {
		const struct op_symbol *symbol = op_tables_symbol(tables, id);
		*key = (struct entry){ symbol->application, NULL, summary->entries.count };
		key->parent = table_intern(&summary->entries, key);
		key->image = symbol->image;
		op_tables_add(tables, entry_at(summary, key->parent)->counts, symbol->counts);
		op_tables_add(tables,
			      entry_at(summary, table_intern(&summary->entries, key))->counts,
			      symbol->counts);
	}
}

void op_report_images(const struct op_report *report)
{
	const struct op_tables *tables = report->tables;
	struct summary summary = { .report = report };
	table_init(&summary.entries, sizeof(struct entry) + tables->class_count * sizeof(int64_t),
		   offsetof(struct entry, parent));
	sum_up(&summary);
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	table_for_each(id, &summary.entries)
		g_array_append_val(ids, id);
	g_array_sort_with_data(ids, compare_ids, &summary);
	print_heading(report, "");
	bool has_heading = false;
	for (size_t i = 0; i < ids->len; i++) {
		const struct entry *entry = entry_at(&summary, g_array_index(ids, uint32_t, i)),
				   *parent = entry_at(&summary, entry->parent);
		bool is_all = entry->image == entry->application &&
			      !op_tables_compare(tables, entry->counts, parent->counts);
		if (is_all || !op_tables_reach(tables, entry->counts, report->threshold))
			continue;
		if (entry->image && !has_heading)
			print_heading(report, "\t");
		has_heading = entry->image;
		print_entry(report, entry,
			    entry->image && !report->has_global_percent ? parent->counts
									: tables->totals);
	}
	table_deinit(&summary.entries);
}
