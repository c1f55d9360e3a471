/*
 * Writes pprof's gzipped protocol buffers. Messages that are concatenated merge, so the file is a
 * run of small Profile messages and is never in memory whole.
 */
#include "formats/pprof/export.h"

#include <inttypes.h>
#include <libdeflate.h>

#include "formats/exporters.h"
#include "formats/gap_comments.h"
#include "formats/pprof/pprof.h"
#include "profile/column.h"
#include "query/scan.h"
#include "text/text.h"

/* libdeflate is several times as fast as zlib but has no streams. Members of gzip may be joined. */
#define MEMBER_BYTES (1 << 20)
#define COMPRESSION_LEVEL 1
#define PREFETCH_DISTANCE 8
#define USUAL_DEPTH 64
#define MAX_VARINT_SIZE 10
#define SAMPLE_TAG (2 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) /* of Profile.samples */

/* A line's file is its function's, so each pair of the two is a function to pprof. */
struct function_in_file {
	uint32_t function;
	uint32_t source;
};

/* The labels of the samples of one thread and set, as a part of a message. */
struct packed_labels {
	uint32_t thread;
	uint32_t labels;
	/* not in the key */
	GByteArray *bytes;
};

struct writer {
	ProtobufCBuffer sink; /* first, for append() */
	GByteArray *bytes;    /* all that is not yet in `out` */
	FILE *out;	      /* or NULL */
	size_t max_text_length;
	const struct query *query;
	struct profile *profile;
	GHashTable *string_indexes;
	struct table functions; /* of struct function_in_file */
	uint32_t lost_stack;
	uint32_t cut_location;
	bool *used_locations;
	bool *used_images;
	GArray *numbers;
	GArray *labels;
	GByteArray *packed_locations;
	GByteArray *packed_values;
	struct table packed_labels; /* of struct packed_labels */
};

static void append(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
	g_byte_array_append(((struct writer *)sink)->bytes, bytes, size);
}

static void flush(struct writer *writer)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
	GByteArray *bytes = writer->bytes;
	size_t room = libdeflate_gzip_compress_bound(compressor, bytes->len);
	g_autofree uint8_t *member = g_malloc(room);
	fwrite(member, 1,
	       libdeflate_gzip_compress(compressor, bytes->data, bytes->len, member, room),
	       writer->out);
	libdeflate_free_compressor(compressor);
	g_byte_array_set_size(bytes, 0);
}

static void flush_if_full(struct writer *writer)
{
	if (writer->out && writer->bytes->len >= MEMBER_BYTES)
		flush(writer);
}

static void emit(struct writer *writer, Pprof__Profile part)
{
	flush_if_full(writer);
	part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
	pprof__profile__pack_to_buffer(&part, &writer->sink);
}

/* Writes the profile_string() if it is new. */
static uint64_t string_index(struct writer *writer, const char *text)
{
	void *known;
	if (g_hash_table_lookup_extended(writer->string_indexes, text, NULL, &known))
		return GPOINTER_TO_UINT(known);
	guint index = g_hash_table_size(writer->string_indexes);
	g_hash_table_insert(writer->string_indexes, (void *)text, GUINT_TO_POINTER(index));
	g_autofree char *valid = text_valid(text);
	const char *end;
	g_utf8_validate_len(valid, MIN(strlen(valid), writer->max_text_length), &end);
	ProtobufCBinaryData bytes = { end - valid, (uint8_t *)valid };
	emit(writer, (Pprof__Profile){ .n_strings = 1, .strings = &bytes });
	return index;
}

static uint64_t text_index(struct writer *writer, const char *text)
{
	return string_index(writer, profile_string(writer->profile, text));
}

G_GNUC_PRINTF(2, 3) static void write_comment(struct writer *writer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *comment = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	uint64_t index = text_index(writer, comment);
	emit(writer, (Pprof__Profile){ .n_comments_text = 1, .comments_text = &index });
}

const char *pprof_unit(const char *unit)
{
	if (g_str_equal(unit, "ns"))
		return "nanoseconds";
	return g_str_equal(unit, "samples") || g_str_equal(unit, "events") ? "count" : unit;
}

static void write_metrics(struct writer *writer)
{
	table_for_each(id, &writer->profile->tables[PROFILE_METRICS]) {
		const struct metric *metric = profile_metric(writer->profile, id);
		Pprof__ValueType type = PPROF__VALUE_TYPE__INIT, *types = &type;
		type.name_text = string_index(writer, metric->name);
		type.unit_text = text_index(writer, pprof_unit(metric->unit));
		emit(writer, (Pprof__Profile){ .n_sample_types = 1, .sample_types = &types });
		if (id == 1)
			emit(writer, (Pprof__Profile){ .period_type = &type });
		if (id == writer->query->metric)
			emit(writer,
			     (Pprof__Profile){ .default_sample_type_text = type.name_text });
		write_comment(writer, PPROF_METRIC_COMMENT "%u %u %s\t%s", metric->rule,
			      metric->sampled, metric->unit, metric->name);
		if (metric->rule == METRIC_MAXIMUM)
			write_comment(writer, PPROF_MAXIMUM_COMMENT "%s", metric->name);
	}
}

static void write_gaps(struct writer *writer)
{
	g_autoptr(GPtrArray) sentences = gap_comments_sentences(writer->profile);
	for (size_t i = 0; i < sentences->len; i++)
		write_comment(writer, GAP_SENTENCE_LABEL ": %s", (char *)sentences->pdata[i]);
	g_autoptr(GArray) gaps = gaps_list(writer->profile);
	g_autoptr(GPtrArray) lines = gap_comments_encode(writer->profile, gaps);
	for (size_t i = 0; i < lines->len; i++)
		write_comment(writer, "%s", (char *)lines->pdata[i]);
}

static void write_runs(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	int64_t duration = 0;
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		cost_add(&duration, profile_run(profile, id)->duration);
	const struct run *first = profile_first_run(profile);
	emit(writer,
	     (Pprof__Profile){ .start_ns = first->start_ns,
			       .duration_ns = CLAMP(duration, 0, INT64_MAX / 1000) * 1000 });
	write_comment(writer, PPROF_COMMAND_COMMENT "%s", first->command);
	write_gaps(writer);
	if (writer->query->estimated)
		write_comment(writer, PPROF_NOTE_COMMENT "stacks are estimated from call arcs");
	table_for_each(id, &profile->tables[PROFILE_NOTES])
		write_comment(writer, PPROF_NOTE_COMMENT "%s", profile_note(profile, id)->text);
}

static void add_label(struct writer *writer, const char *name, const char *value, int64_t number)
{
	Pprof__Label label = PPROF__LABEL__INIT;
	label.name_text = text_index(writer, name);
	label.value_text = value ? string_index(writer, value) : 0;
	label.number = number;
	if (label.value_text || number)
		g_array_append_val(writer->labels, label);
}

static void add_labels(struct writer *writer, uint32_t id)
{
	for (const struct label *label; id; id = label->next) {
		label = profile_label(writer->profile, id);
		add_label(writer, label->name, label->value, 0);
	}
}

static void add_location(struct writer *writer, uint64_t location)
{
	writer->used_locations[location] = true;
	g_array_append_val(writer->numbers, location);
}

static void pack_sample_part(GByteArray *bytes, Pprof__Sample part)
{
	part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__sample__descriptor);
	/* Measuring takes as long as packing, so numbers get the most room that they could need. */
	size_t room = part.n_labels ? pprof__sample__get_packed_size(&part)
				    : (part.n_location_ids + part.n_values + 2) * MAX_VARINT_SIZE;
	g_byte_array_set_size(bytes, room);
	bytes->len = pprof__sample__pack(&part, bytes->data);
}

/* The locations that were added since the last call become those of the next samples. */
static void pack_locations(struct writer *writer)
{
	pack_sample_part(writer->packed_locations,
			 (Pprof__Sample){ .n_location_ids = writer->numbers->len,
					  .location_ids = (uint64_t *)writer->numbers->data });
	g_array_set_size(writer->numbers, 0);
}

/* Most parts of a sample are those of many others, so it is joined from parts that are packed. */
static void write_sample(struct writer *writer, int64_t *values, size_t count,
			 const GByteArray *labels)
{
	flush_if_full(writer);
	pack_sample_part(writer->packed_values,
			 (Pprof__Sample){ .n_values = count, .values = values });
	const GByteArray *parts[] = { writer->packed_locations, writer->packed_values, labels };
	size_t size = parts[0]->len + parts[1]->len + parts[2]->len;
	GByteArray *bytes = writer->bytes;
	column_put_varint(bytes, SAMPLE_TAG);
	column_put_varint(bytes, size);
	g_byte_array_set_size(bytes, bytes->len + size);
	uint8_t *next = bytes->data + bytes->len - size;
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		next = parts[i]->len ? mempcpy(next, parts[i]->data, parts[i]->len) : next;
}

static GByteArray *pack_labels(struct writer *writer, const struct stack_total *total)
{
	const struct thread *thread = profile_thread(writer->profile, total->thread);
	const struct process *process = profile_process(writer->profile, thread->process);
	g_array_set_size(writer->labels, 0);
	add_labels(writer, total->labels);
	add_labels(writer, process->labels);
	add_label(writer, PPROF_PID_LABEL, NULL, process->pid);
	add_label(writer, PPROF_TID_LABEL, NULL, thread->tid);
	add_label(writer, PPROF_THREAD_LABEL, *thread->name ? thread->name : process->name, 0);

	g_autofree Pprof__Label **labels = g_new(Pprof__Label *, writer->labels->len);
	for (size_t i = 0; i < writer->labels->len; i++)
		labels[i] = &g_array_index(writer->labels, Pprof__Label, i);
	GByteArray *bytes = g_byte_array_new();
	pack_sample_part(bytes,
			 (Pprof__Sample){ .n_labels = writer->labels->len, .labels = labels });
	return bytes;
}

static void write_total(struct writer *writer, struct stack_total *total)
{
	struct packed_labels key = { total->thread, total->labels, NULL };
	uint32_t id = table_intern(&writer->packed_labels, &key);
	struct packed_labels *labels = table_row(&writer->packed_labels, id);
	labels->bytes = labels->bytes ?: pack_labels(writer, total);
	write_sample(writer, total->values, profile_count(writer->profile, PROFILE_METRICS) - 1,
		     labels->bytes);
}

/* The ids of `totals`, in the order of their stacks. */
static uint32_t *order_by_stack(const struct profile *profile, const struct table *totals)
{
	uint32_t stack_count = profile_count(profile, PROFILE_STACKS);
	g_autofree uint32_t *starts = g_new0(uint32_t, stack_count + 1);
	table_for_each(id, totals)
		starts[((struct stack_total *)table_row(totals, id))->stack + 1]++;
	for (uint32_t stack = 0; stack < stack_count; stack++)
		starts[stack + 1] += starts[stack];
	uint32_t *order = g_new0(uint32_t, totals->count + PREFETCH_DISTANCE);
	table_for_each(id, totals)
		order[starts[((struct stack_total *)table_row(totals, id))->stack]++] = id;
	return order;
}

/* add_location() for each frame, without its call of GLib. */
static void add_stack(struct writer *writer, uint32_t id)
{
	GArray *numbers = writer->numbers;
	size_t count = 0;
	for (const struct stack *stack; id; id = stack->parent) {
		stack = profile_stack(writer->profile, id);
		if (count == numbers->len)
			g_array_set_size(numbers, 2 * count + USUAL_DEPTH);
		g_array_index(numbers, uint64_t, count++) = stack->location;
		writer->used_locations[stack->location] = true;
	}
	g_array_set_size(numbers, count);
}

/* A stack's samples come together, so it is packed once and compresses to almost nothing. */
static void write_samples(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	SCOPED(table) totals;
	query_stack_totals(writer->query, &totals);
	table_drop_index(&totals);
	g_autofree uint32_t *order = order_by_stack(profile, &totals);
	for (uint32_t i = 0, packed_stack = 0; i + 1 < totals.count; i++) {
		__builtin_prefetch(table_row(&totals, order[i + PREFETCH_DISTANCE]));
		struct stack_total *total = table_row(&totals, order[i]);
		uint32_t stack = total->stack ?: writer->lost_stack;
		if (stack != packed_stack) {
			add_stack(writer, stack);
			pack_locations(writer);
			packed_stack = stack;
		}
		write_total(writer, total);
	}
}

static void write_location(struct writer *writer, uint32_t id)
{
	const struct profile *profile = writer->profile;
	const struct location *row = profile_location(profile, id);
	Pprof__Line lines[PROFILE_MAX_INLINE_DEPTH], *pointers[PROFILE_MAX_INLINE_DEPTH];
	Pprof__Location location = PPROF__LOCATION__INIT, *locations = &location;
	location.id = id;
	location.lines = pointers;
	if (!profile_cut_reason(profile, id)) {
		location.mapping_id = row->image;
		location.address = row->address;
		writer->used_images[row->image] = true;
	}
	for (uint32_t next = row->frame; next && location.n_lines < PROFILE_MAX_INLINE_DEPTH;) {
		const struct frame *frame = profile_frame(profile, next);
		Pprof__Line *line = pointers[location.n_lines] = &lines[location.n_lines];
		pprof__line__init(line);
		struct function_in_file pair = { frame->function, frame->source };
		line->function_id = table_intern(&writer->functions, &pair);
		line->line = frame->line;
		location.n_lines++;
		next = frame->caller;
	}
	emit(writer, (Pprof__Profile){ .n_locations = 1, .locations = &locations });
}

static void write_function(struct writer *writer, uint32_t id)
{
	const struct function_in_file *pair = table_row(&writer->functions, id);
	const struct function *row = profile_function(writer->profile, pair->function);
	Pprof__Function function = PPROF__FUNCTION__INIT, *functions = &function;
	function.id = id;
	/* With no symbol beside it, pprof leaves the name as it is. */
	function.name_text = string_index(writer, row->name);
	function.path_text = string_index(
		writer, profile_source(writer->profile, pair->source ?: row->source)->path);
	function.line = row->line;
	emit(writer, (Pprof__Profile){ .n_functions = 1, .functions = &functions });
	if (*row->aliases)
		write_comment(writer, PPROF_ALIASES_COMMENT "%u %s", id, row->aliases);
}

static void write_mapping(struct writer *writer, uint32_t id)
{
	const struct image *image = profile_image(writer->profile, id);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *mappings = &mapping;
	mapping.id = id;
	/* From 0 to the end tells pprof that addresses are already those of the image's file. */
	mapping.limit = UINT64_MAX;
	mapping.path_text = string_index(writer, *image->path ? image->path : image->name);
	mapping.build_id_text = string_index(writer, image->build_id);
	mapping.has_functions = mapping.has_paths = true;
	mapping.has_lines = mapping.has_inlined_frames = true;
	emit(writer, (Pprof__Profile){ .n_mappings = 1, .mappings = &mappings });
}

/* pprof takes the first mapping for the program. */
static void write_mappings(struct writer *writer)
{
	for (int programs = 1; programs >= 0; programs--) {
		table_for_each(id, &writer->profile->tables[PROFILE_IMAGES]) {
			const struct image *image = profile_image(writer->profile, id);
			bool program = image->kind == IMAGE_USER && *image->name != '[' &&
				       !strstr(image->name, ".so");
			if (writer->used_images[id] && program == programs)
				write_mapping(writer, id);
		}
	}
}

static void writer_init(struct writer *writer, struct profile *profile)
{
	*writer = (struct writer){
		.sink = { append },
		.bytes = g_byte_array_new(),
		.packed_locations = g_byte_array_new(),
		.packed_values = g_byte_array_new(),
		.max_text_length = SIZE_MAX,
		.profile = profile,
		.string_indexes = g_hash_table_new(NULL, NULL),
		.numbers = g_array_new(false, false, sizeof(uint64_t)),
		.labels = g_array_new(false, false, sizeof(Pprof__Label)),
	};
	writer->lost_stack = profile_cut_root(profile, CUT_FILE_DAMAGED);
	writer->cut_location = profile_cut_location(profile, CUT_UNKNOWN);
	writer->used_locations = g_new0(bool, profile_count(profile, PROFILE_LOCATIONS));
	writer->used_images = g_new0(bool, profile_count(profile, PROFILE_IMAGES));
	table_init(&writer->functions, sizeof(struct function_in_file),
		   sizeof(struct function_in_file));
	table_init(&writer->packed_labels, sizeof(struct packed_labels),
		   offsetof(struct packed_labels, bytes));
}

static void writer_deinit(struct writer *writer)
{
	g_hash_table_unref(writer->string_indexes);
	g_array_unref(writer->numbers);
	g_array_unref(writer->labels);
	g_free(writer->used_locations);
	g_free(writer->used_images);
	table_deinit(&writer->functions);
	g_clear_pointer(&writer->bytes, g_byte_array_unref);
	g_byte_array_unref(writer->packed_locations);
	g_byte_array_unref(writer->packed_values);
	table_for_each(id, &writer->packed_labels)
		g_byte_array_unref(
			((struct packed_labels *)table_row(&writer->packed_labels, id))->bytes);
	table_deinit(&writer->packed_labels);
}

static void write_used_code(struct writer *writer)
{
	table_for_each(id, &writer->profile->tables[PROFILE_LOCATIONS]) {
		if (writer->used_locations[id])
			write_location(writer, id);
	}
	table_for_each(id, &writer->functions)
		write_function(writer, id);
	write_mappings(writer);
}

static void write_profile(struct writer *writer)
{
	text_index(writer, "");
	write_metrics(writer);
	write_runs(writer);
	write_samples(writer);
	write_used_code(writer);
}

bool pprof_export(struct query *query, FILE *out, GError **error)
{
	SCOPED(writer) writer;
	writer_init(&writer, query->profile);
	writer.query = query;
	writer.out = out;
	write_profile(&writer);
	flush(&writer);
	return true;
}

static Pprof__ValueType value_type(struct writer *writer, const char *name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
	type.name_text = text_index(writer, name);
	type.unit_text = text_index(writer, unit);
	return type;
}

static size_t count_frames(const struct profile *profile, uint32_t location)
{
	size_t count = 0;
	for (uint32_t id = profile_location(profile, location)->frame; id; count++)
		id = profile_frame(profile, id)->caller;
	return count;
}

static void add_stack_within(struct writer *writer, uint32_t stack, size_t room)
{
	for (const struct stack *node; stack; stack = node->parent) {
		node = profile_stack(writer->profile, stack);
		size_t frames = count_frames(writer->profile, node->location);
		if (frames + (node->parent != 0) > room) {
			add_location(writer, writer->cut_location);
			return;
		}
		add_location(writer, node->location);
		room -= frames;
	}
}

static void write_excerpt_sample(struct writer *writer, const struct pprof_excerpt *excerpt,
				 const struct pprof_sample *sample)
{
	int64_t values[PROFILE_MAX_METRICS];
	bool has_cost = false;
	for (size_t i = 0; i < excerpt->column_count; i++) {
		values[i] = sample->values[excerpt->columns[i].index];
		has_cost |= values[i] != 0;
	}
	if (!has_cost)
		return;
	add_stack_within(writer, sample->stack ?: writer->lost_stack, excerpt->max_frames);
	pack_locations(writer);
	write_sample(writer, values, excerpt->column_count, &(GByteArray){ 0 });
}

GBytes *pprof_encode(struct profile *profile, const struct pprof_excerpt *excerpt,
		     const struct pprof_sample *samples, size_t count)
{
	SCOPED(writer) writer;
	writer_init(&writer, profile);
	writer.max_text_length = excerpt->max_text_length;
	text_index(&writer, "");
	Pprof__ValueType type, *types = &type;
	for (size_t i = 0; i < excerpt->column_count; i++) {
		type = value_type(&writer, excerpt->columns[i].name, excerpt->columns[i].unit);
		emit(&writer, (Pprof__Profile){ .n_sample_types = 1, .sample_types = &types });
	}
	type = value_type(&writer, excerpt->period_type, excerpt->period_unit);
	emit(&writer, (Pprof__Profile){ .period_type = &type,
					.period = excerpt->period,
					.start_ns = excerpt->start_ns,
					.duration_ns = excerpt->duration_ns });
	for (size_t i = 0; i < count; i++)
		write_excerpt_sample(&writer, excerpt, &samples[i]);
	write_used_code(&writer);
	return g_byte_array_free_to_bytes(g_steal_pointer(&writer.bytes));
}
