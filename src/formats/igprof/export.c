#include "formats/igprof/export.h"

#include <inttypes.h>

#include "formats/exporters.h"
#include "formats/igprof/symbols.h"
#include "symbols/demangle.h"
#include "text/text.h"

/* Lists of the stacks that have a reading or lead to one. */
struct links {
	uint32_t first_child;
	uint32_t next_sibling;
};

struct writer {
	FILE *out;
	const struct profile *profile;
	const struct igprof_counter *counters;
	GArray *readings; /* of struct igprof_readings, one for each counter */
	int64_t tick_ns;
	struct links *links; /* by stack */
	struct igprof_symbols *symbols;
	struct table symbol_ids; /* of struct symbol_id */
	struct table file_ids;	 /* of images, as uint64_t */
	bool counters_defined;
};

struct symbol_id {
	uint32_t location;
	uint32_t interrupted;
	/* not in the key */
	uint64_t offset_in_symbol;
};

static void writer_deinit(struct writer *writer)
{
	g_array_unref(writer->readings);
	g_free(writer->links);
	igprof_symbols_free(writer->symbols);
	table_deinit(&writer->symbol_ids);
	table_deinit(&writer->file_ids);
}

static struct igprof_readings *readings_of(const struct writer *writer, size_t counter)
{
	return &g_array_index(writer->readings, struct igprof_readings, counter);
}

static bool is_zero(const struct igprof_reading *reading)
{
	return !reading->count && !reading->value && !reading->peak;
}

static bool has_readings(const struct writer *writer, uint32_t stack)
{
	for (size_t i = 0; i < writer->readings->len; i++) {
		if (!is_zero(&readings_of(writer, i)->by_stack[stack]))
			return true;
	}
	return false;
}

static void move_readings(struct writer *writer, uint32_t from, uint32_t to)
{
	for (size_t i = 0; i < writer->readings->len; i++) {
		struct igprof_readings *readings = readings_of(writer, i);
		struct igprof_reading *source = &readings->by_stack[from];
		struct igprof_reading *target = &readings->by_stack[to];
		cost_add(&target->count, source->count);
		target->value = metric_combine(readings->rule, target->value, source->value);
		target->peak = metric_combine(readings->rule, target->peak, source->peak);
		*source = (struct igprof_reading){ 0 };
	}
}

static void link_stacks(struct writer *writer)
{
	uint32_t count = profile_count(writer->profile, PROFILE_STACKS);
	struct links *links = writer->links = g_new0(struct links, count);
	for (uint32_t id = count - 1; id; id--) {
		uint32_t parent = profile_stack(writer->profile, id)->parent;
		if (igprof_hides_frame(writer->profile, id))
			move_readings(writer, id, parent);
		if (links[id].first_child || has_readings(writer, id)) {
			links[id].next_sibling = links[parent].first_child;
			links[parent].first_child = id;
		}
	}
}

static void write_text(FILE *out, const char *text)
{
	g_autofree char *printable = text_printable(text);
	for (const char *next = printable; *next; next++) {
		if (*next == '(' || *next == ')')
			fputs(*next == '(' ? IGPROF_OPENING : IGPROF_CLOSING, out);
		else
			fputc(*next, out);
	}
}

static void write_file(struct writer *writer, uint64_t id)
{
	uint32_t next = writer->file_ids.count;
	uint32_t number = table_intern(&writer->file_ids, &id);
	fprintf(writer->out, "F%x", number - 1);
	if (number != next)
		return;
	const struct image *image = profile_image(writer->profile, id);
	fputs("=(", writer->out);
	write_text(writer->out, image->kind == IMAGE_CUT ? ""
				: *image->path		 ? image->path
							 : image->name);
	fputc(')', writer->out);
}

/* The name is the linker's where the profile has it, or the image is at hand and agrees. */
static void define_symbol(struct writer *writer, struct symbol_id *id)
{
	const struct location *location = profile_location(writer->profile, id->location);
	const struct function *function = profile_function_at(writer->profile, id->location);
	const char *name = *function->linkage_name ? function->linkage_name : function->name;
	bool placed = location->address && !profile_cut_reason(writer->profile, id->location);
	uint64_t address = placed ? location->address + !id->interrupted : 0;
	struct symbol symbol;
	if (placed &&
	    igprof_symbols_find(writer->symbols, location->image, location->address, &symbol)) {
		g_autofree char *demangled = demangle(symbol.name);
		if (g_str_equal(demangled, function->name)) {
			name = demangle_applies(symbol.name) ? symbol.name : name;
			id->offset_in_symbol = address - symbol.start;
		}
	}
	uint64_t base = igprof_symbols_base(writer->symbols, location->image);
	fputs("=(", writer->out);
	write_file(writer, location->image);
	fprintf(writer->out, "+%" PRIx64 " N=(", address >= base ? address - base : address);
	write_text(writer->out, name);
	fputs("))", writer->out);
}

static void write_symbol(struct writer *writer, uint32_t stack)
{
	struct symbol_id key = {
		.location = profile_stack(writer->profile, stack)->location,
		.interrupted = writer->tick_ns && !writer->links[stack].first_child,
	};
	uint32_t next = writer->symbol_ids.count;
	uint32_t number = table_intern(&writer->symbol_ids, &key);
	struct symbol_id *id = table_row(&writer->symbol_ids, number);
	fprintf(writer->out, " FN%x", number - 1);
	if (number == next)
		define_symbol(writer, id);
	fprintf(writer->out, "+%" PRIx64, id->offset_in_symbol);
}

/* The first stack has every counter, so that they are defined in their order. */
static void write_readings(struct writer *writer, uint32_t stack)
{
	for (size_t i = 0; i < writer->readings->len; i++) {
		const struct igprof_readings *readings = readings_of(writer, i);
		const struct igprof_reading *reading = &readings->by_stack[stack];
		if (writer->counters_defined && is_zero(reading))
			continue;
		fprintf(writer->out, " V%zx", i);
		if (!writer->counters_defined) {
			fputs("=(", writer->out);
			write_text(writer->out, writer->counters[i].name);
			fputc(')', writer->out);
		}
		fprintf(writer->out, ":(%" PRIx64 ",%" PRIx64 ",%" PRIx64 ")", reading->count,
			reading->value, readings->rule == METRIC_MAXIMUM ? 0 : reading->peak);
	}
	writer->counters_defined = true;
}

static void write_tree(struct writer *writer)
{
	struct links *links = writer->links;
	/* Depth first: each step down uses up a child, and a stack with none left is done. */
	for (uint32_t id = 0, depth = 0; (id || links[0].first_child) && !ferror(writer->out);) {
		uint32_t child = links[id].first_child;
		if (!child) {
			id = profile_stack(writer->profile, id)->parent;
			depth--;
			continue;
		}
		links[id].first_child = links[child].next_sibling;
		id = child;
		fprintf(writer->out, "C%x", ++depth);
		write_symbol(writer, id);
		if (has_readings(writer, id))
			write_readings(writer, id);
		fputc('\n', writer->out);
	}
}

/* A dump is of one process: here the first that the query keeps. */
static void write_header(const struct writer *writer, const struct query *query)
{
	const struct profile *profile = query->profile;
	uint32_t thread = 1, count = profile_count(profile, PROFILE_THREADS);
	while (thread < count && !query_keeps_thread(query, thread))
		thread++;
	const struct process *process =
		profile_process(profile, profile_thread(profile, thread % count)->process);
	const char *command =
		*process->command ? process->command : profile_run(profile, process->run)->command;
	g_auto(GStrv) words = NULL;
	g_shell_parse_argv(command, NULL, &words, NULL);
	fprintf(writer->out, "P=(HEX ID=%x N=(", process->pid);
	write_text(writer->out, words ? words[0] : process->name);
	bool fine = writer->tick_ns % 1000;
	fprintf(writer->out, ") T=%.*f)\n", fine ? 9 : 6, (double)writer->tick_ns / 1e9);
}

static bool check_signs(const struct writer *writer, GError **error)
{
	for (size_t i = 0; i < writer->readings->len; i++) {
		table_for_each(id, &writer->profile->tables[PROFILE_STACKS]) {
			const struct igprof_reading *reading =
				&readings_of(writer, i)->by_stack[id];
			if (reading->count < 0 || reading->value < 0 || reading->peak < 0)
				return error_set(error, 0,
						 "cannot export %s as igprof: some stacks have a "
						 "negative cost, which a dump cannot hold",
						 writer->counters[i].value);
		}
	}
	return true;
}

static void clear_readings(void *readings)
{
	igprof_readings_deinit(readings);
}

bool igprof_write(const struct query *query, const struct igprof_counter *counters, FILE *out,
		  GError **error)
{
	g_autoptr(GArray) all = igprof_counters_of(query);
	uint32_t lost_stack = profile_cut_root(query->profile, CUT_FILE_DAMAGED);
	SCOPED(writer)
	writer = {
		.out = out,
		.profile = query->profile,
		.counters = counters ?: (const struct igprof_counter *)all->data,
		.readings = g_array_new(false, false, sizeof(struct igprof_readings)),
		.symbols = igprof_symbols_new(query->profile),
	};
	g_array_set_clear_func(writer.readings, clear_readings);
	table_init(&writer.symbol_ids, sizeof(struct symbol_id),
		   offsetof(struct symbol_id, offset_in_symbol));
	table_init(&writer.file_ids, sizeof(uint64_t), sizeof(uint64_t));
	for (const struct igprof_counter *counter = writer.counters; counter->name; counter++) {
		struct igprof_readings readings = { 0 };
		igprof_readings_init(&readings, query, counter);
		writer.tick_ns = writer.tick_ns ?: readings.tick_ns;
		g_array_append_val(writer.readings, readings);
	}
	move_readings(&writer, 0, lost_stack);
	link_stacks(&writer);
	if (!check_signs(&writer, error))
		return false;
	write_header(&writer, query);
	write_tree(&writer);
	return true;
}

bool igprof_export(struct query *query, FILE *out, GError **error)
{
	return igprof_write(query, NULL, out, error);
}
