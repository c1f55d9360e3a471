/* Reads IgProf's dumps: a header, then one line for each node of the call tree, in pre-order. */
#include <inttypes.h>
#include <math.h>

#include "formats/igprof/export.h"
#include "formats/import.h"
#include "formats/importers.h"

/* IgProf allocates blocks of this size for itself, and counts them. */
#define OWN_BLOCK_BYTES 1048544

/* IgProf unwinds 800 frames at most, and a few of them are its own. */
#define CUT_DEPTH 795

struct counter {
	uint64_t id;
	uint32_t value_metric;
	uint32_t count_metric;
	uint32_t peak_metric;
	bool ticks;
};

struct symbol {
	uint64_t id;
	uint64_t offset; /* in the image */
	uint32_t image;
	uint32_t frame;
	bool cut;
};

struct reader {
	struct import import;
	bool keeps_mangled;
	unsigned base;
	int64_t tick_ns;
	uint32_t thread;
	struct table files;
	struct table symbols;
	struct table counters;
	GArray *path; /* the stacks from the root to the latest node */
};

static void reader_deinit(struct reader *reader)
{
	import_deinit(&reader->import);
	table_deinit(&reader->files);
	table_deinit(&reader->symbols);
	table_deinit(&reader->counters);
	g_array_unref(reader->path);
}

bool igprof_detect(GBytes *content)
{
	return span_starts(span_trim(span_of_text(content)), "P=(");
}

/* Removes `prefix` and the number after it. */
static bool read_field(struct reader *reader, struct span *text, const char *prefix,
		       uint64_t *number)
{
	struct span here = *text;
	if (span_take(text, prefix) && span_number(text, reader->base, number))
		return true;
	g_autofree char *what = g_strdup_printf("'%s' and a number below 2^64", prefix);
	return import_expected(&reader->import, what, here);
}

/* Undoes what our exporter does to parentheses. Returns NULL after failing. */
static const char *read_text(struct reader *reader, struct span span)
{
	const char *text = import_text(&reader->import, span);
	if (!text || !strchr(text, '%'))
		return text;
	g_autoptr(GString) plain = g_string_new(NULL);
	while (!span_empty(span)) {
		if (span_take(&span, IGPROF_OPENING))
			g_string_append_c(plain, '(');
		else if (span_take(&span, IGPROF_CLOSING))
			g_string_append_c(plain, ')');
		else
			g_string_append_c(plain, *span.start++);
	}
	return profile_string(reader->import.profile, plain->str);
}

static bool read_header(struct reader *reader, struct span line)
{
	struct import *import = &reader->import;
	reader->base = span_take(&line, "HEX ") ? 16 : 10;
	uint64_t pid;
	if (!read_field(reader, &line, "ID=", &pid))
		return false;
	struct span program = line, period = span_last_word(&program);
	if (!span_take(&program, "N=(") || !span_take_last(&program, ")") ||
	    !span_take(&period, "T=") || !span_take_last(&period, ")"))
		return import_expected(import, "'N=(PROGRAM) T=SECONDS)'", line);

	g_autofree char *seconds = g_strndup(period.start, span_length(period));
	char *end;
	/* Old versions wrote the number in the program's locale. */
	double tick = g_ascii_strtod(g_strdelimit(seconds, ",", '.'), &end);
	if (*end || !(tick >= 0 && tick <= 3600))
		return import_expected(import, "the seconds of a tick", period);
	reader->tick_ns = llround(tick * 1e9);

	const char *command = read_text(reader, program);
	if (!command)
		return false;
	import_run(import)->command = command;
	g_autofree char *name = g_path_get_basename(command);
	reader->thread = import_thread(import, pid, pid, profile_string(import->profile, name));
	g_array_set_size(reader->path, 0);
	return true;
}

/*
 * Removes text up to `closing`, which must be followed by '+'. Nothing is escaped, so text may hold
 * parentheses itself.
 */
static const char *read_enclosed(struct reader *reader, struct span *text, const char *closing)
{
	const char *end = span_find(*text, closing);
	if (!end) {
		g_autofree char *what = g_strdup_printf("a name that ends in '%s'", closing);
		import_expected(&reader->import, what, *text);
		return NULL;
	}
	struct span inside = { text->start, end };
	text->start = end + strlen(closing) - 1;
	return read_text(reader, inside);
}

static bool undefined(struct reader *reader, const char *prefix, uint64_t id)
{
	return import_fail(&reader->import,
			   reader->base == 16 ? "%s%" PRIx64 " is used before it is defined"
					      : "%s%" PRIu64 " is used before it is defined",
			   prefix, id);
}

static bool read_file(struct reader *reader, struct span *text, uint32_t *image)
{
	uint64_t id;
	if (!read_field(reader, text, "=(F", &id))
		return false;
	if (span_take(text, "=(")) {
		const char *path = read_enclosed(reader, text, ")+");
		if (!path)
			return false;
		bool anonymous = !*path || g_str_equal(path, "<dynamically generated>");
		import_map_at(&reader->files, id, NULL)->id = import_image(
			&reader->import, path, anonymous ? IMAGE_ANONYMOUS : IMAGE_USER);
	}
	*image = import_map_find(&reader->files, id)->id;
	return *image || undefined(reader, "F", id);
}

static bool define_symbol(struct reader *reader, struct span *text, struct symbol *symbol)
{
	struct import *import = &reader->import;
	if (!read_file(reader, text, &symbol->image) ||
	    !read_field(reader, text, "+", &symbol->offset))
		return false;
	if (!span_take(text, " N=("))
		return import_expected(import, "' N=(NAME)'", *text);
	const char *name = read_enclosed(reader, text, "))+");
	if (!name)
		return false;
	if (!*name || g_str_has_prefix(name, "@?")) {
		symbol->frame =
			profile_add_nameless_frame(import->profile, symbol->image, symbol->offset);
	} else {
		symbol->cut = g_str_equal(name, PROFILE_CUT_NAME);
		name = reader->keeps_mangled ? name : import_demangled(import, name);
		struct frame frame = { .function =
					       import_function(import, name, symbol->image, 0) };
		symbol->frame = import_frame(import, frame);
	}
	uint32_t row = table_intern(&reader->symbols, symbol);
	*(struct symbol *)table_row(&reader->symbols, row) = *symbol;
	return true;
}

static bool read_symbol(struct reader *reader, struct span *text, struct symbol *symbol)
{
	uint64_t id, offset_in_symbol;
	if (!read_field(reader, text, " FN", &id))
		return false;
	*symbol = (struct symbol){ .id = id };
	if (!span_starts(*text, "="))
		*symbol = *(struct symbol *)table_row(&reader->symbols,
						      table_find(&reader->symbols, &id));
	else if (!define_symbol(reader, text, symbol))
		return false;
	if (!symbol->frame)
		return undefined(reader, "FN", id);
	return read_field(reader, text, "+", &offset_in_symbol);
}

/* Leaves `*id` alone if there is no such metric. */
static bool add_metric(struct import *import, struct metric metric, uint32_t *id)
{
	return !metric.name || (*id = import_metric(import, metric));
}

static bool add_metrics(struct import *import, const char *name, struct counter *counter)
{
	g_autofree char *count_name = g_strconcat(name, "-count", NULL);
	const struct igprof_counter unknown = { .value = name, .count = count_name };
	const struct igprof_counter *kind = igprof_counter_find(name) ?: &unknown;
	const char *unit = g_str_has_prefix(name, "MEM_") ? "bytes" : "count";
	enum metric_rule rule = g_str_has_suffix(name, "_MAX")	  ? METRIC_MAXIMUM
				: g_str_has_suffix(name, "_LIVE") ? METRIC_LEVEL
								  : METRIC_SUM;
	struct metric value = { kind->value, unit, rule, 0 };
	/* The count beside a maximum repeats that of the total. */
	struct metric count = { rule == METRIC_MAXIMUM ? NULL : kind->count, "count", rule, 0 };
	struct metric peak = { kind->peak, unit, METRIC_SUM, 0 };
	if (counter->ticks) {
		value = (struct metric){ kind->value, "ns", METRIC_SUM, 1 };
		count = (struct metric){ "samples", "samples", METRIC_SUM, 1 };
	}
	return add_metric(import, value, &counter->value_metric) &&
	       add_metric(import, count, &counter->count_metric) &&
	       add_metric(import, peak, &counter->peak_metric);
}

static bool define_counter(struct reader *reader, struct span *text, uint64_t id)
{
	const char *name = read_enclosed(reader, text, "):");
	if (!name)
		return false;
	struct counter counter = { .id = id, .ticks = g_str_equal(name, IGPROF_TICKS) };
	if (!add_metrics(&reader->import, name, &counter))
		return false;
	uint32_t row = table_intern(&reader->counters, &counter);
	*(struct counter *)table_row(&reader->counters, row) = counter;
	return true;
}

static bool add_value(struct import *import, uint32_t metric, uint64_t value, int64_t scale,
		      int64_t *values)
{
	int64_t scaled;
	if (metric && (__builtin_mul_overflow(value, scale, &scaled) ||
		       !import_add_magnitude(&values[metric - 1], scaled)))
		return import_fail_overflow(import, metric);
	return true;
}

static bool is_own_block(struct reader *reader, const struct symbol *symbol, uint64_t bytes)
{
	const char *image = profile_image(reader->import.profile, symbol->image)->name;
	return bytes % OWN_BLOCK_BYTES == 0 && g_str_has_prefix(image, "libigprof.");
}

static bool read_counter(struct reader *reader, struct span *text, const struct symbol *symbol,
			 int64_t *values, bool *sampled)
{
	struct import *import = &reader->import;
	uint64_t id, count, value, peak;
	if (!read_field(reader, text, " V", &id) ||
	    (span_take(text, "=(") && !define_counter(reader, text, id)) ||
	    !read_field(reader, text, ":(", &count) || !read_field(reader, text, ",", &value) ||
	    !read_field(reader, text, ",", &peak))
		return false;
	if (!span_take(text, ")"))
		return import_expected(import, "')'", *text);
	/* The addresses of live blocks mean nothing once the process is gone. */
	while (span_take(text, ";LK=("))
		span_split(text, ')');

	const struct counter *counter =
		table_row(&reader->counters, table_find(&reader->counters, &id));
	if (!counter->value_metric)
		return undefined(reader, "V", id);
	if (is_own_block(reader, symbol, value))
		return true;
	*sampled |= counter->ticks && value;
	return add_value(import, counter->value_metric, value, counter->ticks ? reader->tick_ns : 1,
			 values) &&
	       add_value(import, counter->peak_metric, peak, 1, values) &&
	       add_value(import, counter->count_metric, counter->ticks ? value : count, 1, values);
}

/* Offsets are return addresses, except where a tick interrupted the code. */
static uint32_t push(struct reader *reader, uint32_t parent, const struct symbol *symbol,
		     bool interrupted)
{
	if (symbol->cut && !parent)
		return profile_cut_root(reader->import.profile, CUT_UNKNOWN);
	struct location location = {
		.address = symbol->offset - (symbol->offset && !interrupted),
		.image = symbol->image,
		.frame = symbol->frame,
	};
	return profile_push(reader->import.profile, parent,
			    import_location(&reader->import, location));
}

static bool read_node(struct reader *reader, struct span line)
{
	struct import *import = &reader->import;
	GArray *path = reader->path;
	uint64_t depth;
	struct symbol symbol;
	if (!read_field(reader, &line, "C", &depth) || !import_check_depth(import, depth))
		return false;
	if (!depth || depth > path->len + 1)
		return import_fail(import,
				   "a node at depth %" PRIu64 " cannot follow one at depth %u",
				   depth, path->len);
	if (!read_symbol(reader, &line, &symbol))
		return false;
	uint32_t parent = depth > 1 ? g_array_index(path, uint32_t, depth - 2) : 0;
	g_array_set_size(path, depth);
	g_array_index(path, uint32_t, depth - 1) = push(reader, parent, &symbol, false);
	if (span_empty(line))
		return true;

	int64_t values[PROFILE_MAX_METRICS] = { 0 };
	bool sampled = false;
	while (!span_empty(line)) {
		if (!read_counter(reader, &line, &symbol, values, &sampled))
			return false;
	}
	if (depth >= CUT_DEPTH && profile_count(import->profile, PROFILE_NOTES) == 1)
		import_note(import, "IgProf keeps at most 800 frames of a stack, so the deepest "
				    "stacks here may lack their outermost callers");
	struct sample sample = { .stack = push(reader, parent, &symbol, sampled),
				 .thread = reader->thread };
	return import_sample(import, &sample, values);
}

static struct profile *read_dump(GBytes *content, const char *name, bool keeps_mangled,
				 GError **error)
{
	SCOPED(reader)
	reader = {
		.import = import_begin(content, name, "igprof", error),
		.keeps_mangled = keeps_mangled,
		.base = 10,
		.path = g_array_new(false, false, sizeof(uint32_t)),
	};
	struct import *import = &reader.import;
	import_map_init(&reader.files);
	table_init(&reader.symbols, sizeof(struct symbol), sizeof(uint64_t));
	table_init(&reader.counters, sizeof(struct counter), sizeof(uint64_t));
	for (struct span line; import_next_line(import, &line);) {
		span_skip_space(&line);
		if (!(span_take(&line, "P=(") ? read_header : read_node)(&reader, line))
			return NULL;
	}
	/* A run too short for any tick or allocation defines no counter. */
	if (profile_count(import->profile, PROFILE_METRICS) == 1) {
		struct span counter = span_of(reader.tick_ns ? "PERF_TICKS):" : "MEM_TOTAL):");
		define_counter(&reader, &counter, 0);
	}
	return import_finish(import);
}

struct profile *igprof_import(GBytes *content, const char *name, GError **error)
{
	return read_dump(content, name, false, error);
}

struct profile *igprof_import_mangled(GBytes *content, const char *name, GError **error)
{
	return read_dump(content, name, true, error);
}
