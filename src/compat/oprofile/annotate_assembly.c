/* Functions' instructions with their samples, laid out as objdump would. */
#include <inttypes.h>

#include "cli/cli.h"
#include "compat/oprofile/annotate.h"
#include "query/annotate/disassembly.h"

/* A symbol's details that are still to be shown. */
struct walk {
	const struct op_annotation *annotation;
	const struct op_tables *tables;
	FILE *out;
	uint32_t next, end;
	uint32_t image;
	struct source_frame shown;
};

static const struct location *next_location(const struct walk *walk)
{
	return profile_location(
		walk->tables->input->profile,
		((const struct op_detail *)table_row(&walk->tables->details, walk->next))
			->location);
}

static void start_line(const struct walk *walk, const int64_t *counts)
{
	op_annotate_counts(walk->out, walk->tables, counts);
	fputc(':', walk->out);
}

static void print_source(struct walk *walk, uint64_t address)
{
	struct source_frame frame =
		binaries_line(walk->tables->binaries, walk->image, address, &(bool){ false });
	if (!frame.source || !frame.line ||
	    (frame.line == walk->shown.line && !g_strcmp0(frame.source, walk->shown.source)))
		return;
	walk->shown = frame;
	const struct source_file *file = op_annotate_find(walk->annotation, frame.source);
	if (frame.line > source_file_line_count(file))
		return;
	start_line(walk, NULL);
	op_annotate_text(walk->out, file, frame.line);
	fputc('\n', walk->out);
}

static void print_instruction(struct walk *walk, uint32_t machine,
			      const struct instruction *instruction, const uint8_t *bytes)
{
	g_autofree int64_t *counts = NULL;
	for (; walk->next < walk->end && next_location(walk)->image == walk->image &&
	       next_location(walk)->address - instruction->address < instruction->size;
	     walk->next++) {
		counts = counts ?: g_new0(int64_t, walk->tables->class_count);
		op_tables_add(
			walk->tables, counts,
			((const struct op_detail *)table_row(&walk->tables->details, walk->next))
				->counts);
	}
	uint64_t operand;
	g_autofree char *text = disassembly_format(
		machine, instruction, bytes, walk->annotation->is_intel ? SYNTAX_INTEL : SYNTAX_ATT,
		&operand);
	g_autofree char *target =
		instruction->target
			? binaries_name(walk->tables->binaries, walk->image, instruction->target)
			: NULL;
	g_autofree char *line = g_strconcat(text, target ? " <" : NULL, target, ">", NULL);
	start_line(walk, counts);
	fprintf(walk->out, "%8" PRIx64 ":\t", instruction->address);
	op_text_cell(walk->out, line, 0);
	fputc('\n', walk->out);
}

/* A symbol may have several: a cold part, or the functions of an image without names. */
static bool print_piece(struct walk *walk, const struct op_symbol *symbol, bool is_first,
			GError **error)
{
	const struct location *location = next_location(walk);
	struct function_code code;
	walk->image = location->image;
	if (!binaries_find_code(walk->tables->binaries, location->image, location->address, &code,
				error))
		return false;
	g_autoptr(GBytes) bytes = code.bytes;
	g_autoptr(GArray) instructions = disassembly_decode(code.machine, bytes, code.address);
	g_autofree char *label =
		g_strdup_printf("%016" PRIx64 " <%s>:", code.address, symbol->name);
	start_line(walk, NULL);
	op_text_cell(walk->out, label, 0);
	if (is_first)
		op_annotate_total(walk->out, walk->tables, symbol);
	fputc('\n', walk->out);
	uint32_t first = walk->next;
	for (size_t i = 0; i < instructions->len; i++) {
		const struct instruction *instruction =
			&g_array_index(instructions, struct instruction, i);
		if (walk->annotation->with_source)
			print_source(walk, instruction->address);
		print_instruction(walk, code.machine, instruction,
				  (const uint8_t *)g_bytes_get_data(bytes, NULL) +
					  (instruction->address - code.address));
	}
	walk->next = MAX(walk->next, first + 1);
	start_line(walk, NULL);
	fputc('\n', walk->out);
	return true;
}

bool op_annotate_assembly(const struct op_annotation *annotation, GError **error)
{
	const struct op_tables *tables = annotation->report.tables;
	g_autoptr(GArray) rows = op_report_rows(&annotation->report);
	g_autoptr(GHashTable) excused = g_hash_table_new(NULL, NULL);
	bool has_any = false;
	fputs(annotation->heading, annotation->report.out);
	for (size_t i = 0; i < rows->len; i++) {
		const struct op_row *row = &g_array_index(rows, struct op_row, i);
		uint32_t first = tables->first_details[row->id];
		struct walk walk = { annotation, tables, annotation->report.out, first,
				     .end = tables->first_details[row->id + 1] };
		g_autoptr(GError) cause = NULL;
		while (walk.next < walk.end &&
		       print_piece(&walk, row->symbol, walk.next == first, &cause))
			has_any = true;
		if (cause && g_hash_table_add(excused, (void *)row->symbol->image))
			cli_say("no assembly for %s in %s: %s", row->symbol->name,
				row->symbol->image, cause->message);
	}
	return has_any || error_set(error, 0, "there is no code to show%s",
				    rows->len ? "" : ": no symbol reaches the threshold");
}
