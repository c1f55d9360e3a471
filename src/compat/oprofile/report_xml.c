/* The report as XML. A symbol's id is its row in the tables, and so is a detail's. */
#include <inttypes.h>
#include <string.h>

#include "compat/oprofile/events.h"
#include "compat/oprofile/report.h"
#include "compat/oprofile/xml.h"

struct writer {
	const struct op_report *report;
	const struct op_tables *tables;
	FILE *out;
	GArray *rows;
	GPtrArray *callers, *callees;
	/* XML has a class for each event and CPU, and elements for threads. */
	size_t names[OP_MAX_CLASSES];
	size_t name_count;
	uint32_t tgid, tid; /* the only ones that count now; 0 for any */
};

static bool is_in_scope(const struct writer *writer, size_t index)
{
	const struct op_class *class = &writer->tables->classes[index];
	return (!writer->tgid || class->tgid == writer->tgid) &&
	       (!writer->tid || class->tid == writer->tid);
}

static bool has_counts(const struct writer *writer, const int64_t *counts)
{
	for (size_t i = 0; i < writer->tables->class_count; i++) {
		if (counts[i] && is_in_scope(writer, i))
			return true;
	}
	return false;
}

static void write_counts(const struct writer *writer, const int64_t *counts)
{
	g_autofree int64_t *sums = g_new0(int64_t, writer->name_count);
	for (size_t i = 0; i < writer->tables->class_count; i++)
		cost_add(&sums[writer->names[i]], is_in_scope(writer, i) ? counts[i] : 0);
	for (size_t i = 0; i < writer->name_count; i++) {
		if (writer->name_count == 1)
			fprintf(writer->out, "<count>%" PRId64 "</count>\n", sums[i]);
		else if (sums[i])
			fprintf(writer->out, "<count class=\"c%zu\">%" PRId64 "</count>\n", i,
				sums[i]);
	}
}

static void write_setup(const struct writer *writer)
{
	fputs("<setup>\n", writer->out);
	for (size_t i = 0, id = 0; i < writer->tables->class_count; i++) {
		const struct op_event *event = &writer->tables->classes[i].event;
		if (!op_text_starts_event(writer->tables, i))
			continue;
		g_autofree char *name = op_event_name(event->name);
		fprintf(writer->out, "<eventsetup id=\"%zu\"", id++);
		op_xml_attribute(writer->out, "eventname", name);
		fprintf(writer->out, " unitmask=\"%" PRIu64 "\" setupcount=\"%" PRId64 "\"/>\n",
			op_event_describe(event->name).mask, event->count);
	}
	fputs("</setup>\n", writer->out);
}

static void write_classes(struct writer *writer)
{
	const struct op_class *classes = writer->tables->classes;
	g_autoptr(GString) text = g_string_new(NULL);
	for (size_t i = 0, start = 0, event_count = 0; i < writer->tables->class_count; i++) {
		start = op_text_starts_event(writer->tables, i) ? i : start;
		event_count += start == i;
		size_t same = start;
		while (classes[same].cpu != classes[i].cpu)
			same++;
		writer->names[i] = same < i ? writer->names[same] : writer->name_count++;
		if (same < i)
			continue;
		g_string_append_printf(text, "<class name=\"c%zu\" event=\"%zu\"", writer->names[i],
				       event_count - 1);
		if (classes[i].cpu)
			g_string_append_printf(text, " cpu=\"%u\"", classes[i].cpu - 1);
		g_string_append(text, "/>\n");
	}
	if (writer->name_count > 1)
		fprintf(writer->out, "<classes>\n%s</classes>\n", text->str);
}

static void write_reference(const struct writer *writer, uint32_t id, const char *more,
			    const int64_t *counts)
{
	fprintf(writer->out, "<symbol idref=\"%u\"%s>\n", id - 1, more);
	write_counts(writer, counts);
	fputs("</symbol>\n", writer->out);
}

static void write_edges(const struct writer *writer, const struct op_row *row, bool are_callers)
{
	const GArray *edges = (are_callers ? writer->callers : writer->callees)->pdata[row->id];
	fputs(are_callers ? "<callers>\n" : "<callees>\n", writer->out);
	if (!are_callers)
		write_reference(writer, row->id, " self=\"true\"", row->symbol->counts);
	for (size_t i = 0; i < edges->len; i++) {
		const struct op_edge *edge =
			table_row(&writer->tables->edges, g_array_index(edges, uint32_t, i));
		if (has_counts(writer, edge->counts))
			write_reference(writer, are_callers ? edge->caller : edge->callee, "",
					edge->counts);
	}
	fputs(are_callers ? "</callers>\n" : "</callees>\n", writer->out);
}

static bool is_present(const struct writer *writer, const struct op_row *row)
{
	const GArray *edges = writer->callees->pdata[row->id];
	bool is_found = has_counts(writer, row->symbol->counts);
	for (size_t i = 0; !is_found && i < edges->len; i++)
		is_found = has_counts(
			writer, ((struct op_edge *)table_row(&writer->tables->edges,
							     g_array_index(edges, uint32_t, i)))
					->counts);
	return is_found;
}

static void write_symbol(const struct writer *writer, const struct op_row *row)
{
	const uint32_t *first = &writer->tables->first_details[row->id];
	fprintf(writer->out, "<symbol idref=\"%u\"", row->id - 1);
	if (writer->report->has_details && first[1] > *first)
		fprintf(writer->out, " detaillo=\"0\" detailhi=\"%u\"", first[1] - *first - 1);
	fputs(">\n", writer->out);
	if (writer->report->has_edges) {
		write_edges(writer, row, true);
		write_edges(writer, row, false);
	}
	write_counts(writer, row->symbol->counts);
	fputs("</symbol>\n", writer->out);
}

/* Opens the element for the rows from `first` on that have its application, or its image too. */
static const struct op_row *open_group(const struct writer *writer, const struct op_row *first,
				       const struct op_row *end, bool is_module)
{
	g_autofree int64_t *sums = g_new0(int64_t, writer->tables->class_count);
	const struct op_row *row = first;
	for (; row < end && (is_module ? row->symbol->image == first->symbol->image
				       : row->symbol->application == first->symbol->application);
	     row++)
		op_tables_add(writer->tables, sums, row->symbol->counts);
	fputs(is_module ? "<module" : "<binary", writer->out);
	op_xml_attribute(writer->out, "name",
			 is_module ? first->symbol->image : first->symbol->application);
	fputs(">\n", writer->out);
	write_counts(writer, sums);
	return row;
}

/* A binary holds its own symbols itself. A thread has all in modules. */
static void write_modules(const struct writer *writer, const struct op_row *row,
			  const struct op_row *end)
{
	while (row < end) {
		if (!writer->tgid && row->symbol->image == row->symbol->application) {
			write_symbol(writer, row++);
			continue;
		}
		for (const struct op_row *last = open_group(writer, row, end, true); row < last;
		     row++)
			write_symbol(writer, row);
		fputs("</module>\n", writer->out);
	}
}

static int compare_places(const void *one, const void *other)
{
	const struct op_symbol *left = ((const struct op_row *)one)->symbol,
			       *right = ((const struct op_row *)other)->symbol;
	return strcmp(left->application, right->application) ?: (left->image != left->application) - (right->image != right->application) ?: strcmp(left->image, right->image);
}

static GArray *list_present(const struct writer *writer)
{
	GArray *rows = g_array_new(true, false, sizeof(struct op_row));
	for (size_t i = 0; i < writer->rows->len; i++) {
		if (is_present(writer, &g_array_index(writer->rows, struct op_row, i)))
			g_array_append_val(rows, g_array_index(writer->rows, struct op_row, i));
	}
	g_array_sort(rows, compare_places);
	return rows;
}

static void write_scope(const struct writer *writer)
{
	g_autoptr(GArray) rows = list_present(writer);
	const struct op_row *row = (const struct op_row *)rows->data, *end = row + rows->len;
	if (writer->tgid)
		write_modules(writer, row, end);
	for (const struct op_row *last; !writer->tgid && row < end; row = last) {
		last = open_group(writer, row, end, false);
		write_modules(writer, row, last);
		fputs("</binary>\n", writer->out);
	}
}

static bool is_first_in_scope(const struct writer *writer, size_t index)
{
	size_t first = 0;
	while (!is_in_scope(writer, first))
		first++;
	return first == index;
}

static void write_process(struct writer *writer)
{
	const struct op_tables *tables = writer->tables;
	g_autoptr(GArray) rows = list_present(writer);
	fprintf(writer->out, "<process pid=\"%u\"", writer->tgid);
	op_xml_attribute(writer->out, "name",
			 rows->len ? g_array_index(rows, struct op_row, 0).symbol->application
				   : "");
	fputs(">\n", writer->out);
	write_counts(writer, tables->totals);
	for (size_t i = 0; i < tables->class_count; i++) {
		writer->tid = tables->classes[i].tid;
		if (tables->classes[i].tgid != writer->tgid || !is_first_in_scope(writer, i))
			continue;
		fprintf(writer->out, "<thread tid=\"%u\">\n", writer->tid ?: writer->tgid);
		write_counts(writer, tables->totals);
		write_scope(writer);
		fputs("</thread>\n", writer->out);
	}
	writer->tid = 0;
	fputs("</process>\n", writer->out);
}

static void write_hierarchy(struct writer *writer)
{
	const struct op_tables *tables = writer->tables;
	bool has_threads = true;
	for (size_t i = 0; i < tables->class_count; i++)
		has_threads &= tables->classes[i].tgid != 0;
	for (size_t i = 0; has_threads && i < tables->class_count; i++) {
		writer->tgid = tables->classes[i].tgid;
		if (is_first_in_scope(writer, i))
			write_process(writer);
	}
	writer->tgid = 0;
	if (!has_threads)
		write_scope(writer);
}

static void write_place(const struct writer *writer, uint32_t source, uint32_t line)
{
	if (!source)
		return;
	op_xml_attribute(writer->out, "file",
			 profile_source(writer->tables->input->profile, source)->path);
	fprintf(writer->out, " line=\"%u\"", line);
}

static void write_symbol_table(const struct writer *writer)
{
	fputs("<symboltable>\n", writer->out);
	table_for_each(id, &writer->tables->symbols) {
		const struct op_symbol *symbol = op_tables_symbol(writer->tables, id);
		g_autoptr(GBytes) code = NULL;
		uint64_t address = op_tables_address(writer->tables, symbol, &code);
		fprintf(writer->out, "<symboldata id=\"%u\"", id - 1);
		op_xml_attribute(writer->out, "name", symbol->name);
		write_place(writer, symbol->function->source, symbol->function->line);
		fprintf(writer->out, " startingaddr=\"%08" PRIx64 "\"", address);
		if (code)
			fprintf(writer->out, " codelength=\"%zu\"", g_bytes_get_size(code));
		fputs("/>\n", writer->out);
	}
	fputs("</symboltable>\n", writer->out);
}

static void write_details(const struct writer *writer, const struct op_row *row)
{
	const struct op_tables *tables = writer->tables;
	uint64_t start = op_tables_address(tables, row->symbol, NULL);
	fprintf(writer->out, "<symboldetails id=\"%u\">\n", row->id - 1);
	op_tables_for_each_detail(id, tables, row->id)
	{
		const struct op_detail *detail = table_row(&tables->details, id);
		const struct location *location =
			profile_location(tables->input->profile, detail->location);
		const struct frame *frame = profile_frame(tables->input->profile, location->frame);
		fprintf(writer->out, "<detaildata id=\"%u\" vmaoffset=\"%" PRIx64 "\"",
			id - tables->first_details[row->id], location->address - start);
		write_place(writer, frame->source, frame->line);
		fputs(">\n", writer->out);
		write_counts(writer, detail->counts);
		fputs("</detaildata>\n", writer->out);
	}
	fputs("</symboldetails>\n", writer->out);
}

static void write_bytes(const struct writer *writer, const struct op_row *row)
{
	g_autoptr(GBytes) code = NULL;
	op_tables_address(writer->tables, row->symbol, &code);
	if (!code)
		return;
	size_t size;
	const uint8_t *bytes = g_bytes_get_data(code, &size);
	fprintf(writer->out, "<bytes id=\"%u\">", row->id - 1);
	for (size_t i = 0; i < size; i++)
		fprintf(writer->out, "%02X", bytes[i]);
	fputs("</bytes>\n", writer->out);
}

static void write_table(const struct writer *writer, const char *name,
			void (*write_row)(const struct writer *, const struct op_row *))
{
	fprintf(writer->out, "<%s>\n", name);
	for (size_t i = 0; i < writer->rows->len; i++)
		write_row(writer, &g_array_index(writer->rows, struct op_row, i));
	fprintf(writer->out, "</%s>\n", name);
}

void op_report_xml(const struct op_report *report, const char *command)
{
	g_autoptr(GArray) rows = op_report_rows(report);
	g_autoptr(GPtrArray) callers = op_report_edges(report->tables, true);
	g_autoptr(GPtrArray) callees = op_report_edges(report->tables, false);
	struct writer writer = { report, report->tables, report->out,
				 rows,	 callers,	 .callees = callees };
	g_auto(GStrv) processor = g_strsplit(report->tables->input->processor, ", speed ", 2);
	uint32_t cpu_count = 0;
	for (size_t i = 0; i < report->tables->class_count; i++)
		cpu_count = MAX(cpu_count, report->tables->classes[i].cpu);
	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\" ?>\n<profile schemaversion=\"3.1\"",
	      writer.out);
	op_xml_attribute(writer.out, "title", command);
	op_xml_attribute(writer.out, "cputype", *processor ?: "");
	op_xml_attribute(writer.out, "processor", *processor ?: "");
	fprintf(writer.out, " mhz=\"%g\"",
		*processor && processor[1] ? g_ascii_strtod(processor[1], NULL) : 0);
	if (cpu_count)
		fprintf(writer.out, " separatedcpus=\"%u\"", cpu_count);
	fprintf(writer.out,
		">\n<options debuginfo=\"true\" details=\"%s\" excludedependent=\"%s\"/>\n",
		report->has_details ? "true" : "false",
		report->tables->input->reading->excludes_dependents ? "true" : "false");
	write_setup(&writer);
	write_classes(&writer);
	write_hierarchy(&writer);
	write_symbol_table(&writer);
	if (report->has_details) {
		write_table(&writer, "detailtable", write_details);
		write_table(&writer, "bytestable", write_bytes);
	}
	fputs("</profile>\n", writer.out);
}
