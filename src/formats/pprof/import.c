/* Reads pprof's protocol buffers. Fields come in any order, so each kind gets a pass of its own. */
#include <inttypes.h>

#include "formats/gap_comments.h"
#include "formats/importers.h"
#include "formats/pprof/wire.h"

#define FIXED_PROGRAM_START 0x400000
#define DETECTION_FIELDS 16

/* Of all stacks together, with their inlined calls, where equal beginnings count once. */
#define MAX_TREE_FRAMES 100000000

struct mapping {
	uint64_t id;
	uint64_t bias; /* run-time address minus the address in the image */
	uint32_t image;
};

struct function_row {
	uint64_t id;
	const char *name;
	uint32_t source;
	uint32_t line;
};

struct sample_type {
	struct metric metric;
	int64_t scale;
	uint32_t id;
};

struct alias_row {
	uint64_t function_id;
	const char *aliases;
};

struct reader {
	struct import import;
	struct pprof_arena arena;
	const char *content;
	struct span extents[PPROF_DOCUMENTATION + 1]; /* where the fields of each number are */
	GPtrArray *strings;
	GArray *types;
	const char *default_type;
	bool sampled;
	struct table mappings;
	struct table functions;
	struct table locations;
	struct table comments;
	struct table aliases; /* of struct alias_row */
	GArray *frame_counts; /* of each of our locations */
	GArray *path;	      /* of struct path_node */
	uint64_t tree_frames;
};

/* A node on the previous sample's path. Neighbours share many, which saves lookups. */
struct path_node {
	uint64_t location_id;
	uint32_t stack;
	uint32_t depth;
};

static void reader_deinit(struct reader *reader)
{
	import_deinit(&reader->import);
	pprof_arena_deinit(&reader->arena);
	g_ptr_array_unref(reader->strings);
	g_array_unref(reader->types);
	g_array_unref(reader->frame_counts);
	g_array_unref(reader->path);
	table_deinit(&reader->mappings);
	table_deinit(&reader->functions);
	table_deinit(&reader->locations);
	table_deinit(&reader->comments);
	table_deinit(&reader->aliases);
}

bool pprof_detect(GBytes *content)
{
	/* There is no magic number, and text can pass for fields, but it lacks their tags' bytes.
	 */
	struct span bytes = span_of_text(content);
	const char *start = bytes.start;
	struct pprof_field field;
	int count = 0;
	const char *end = start;
	while (count < DETECTION_FIELDS && pprof_take_field(&bytes, &field) &&
	       field.number <= PPROF_DOCUMENTATION) {
		count++;
		end = bytes.start;
	}
	for (const char *next = start; count >= 2 && next < end; next++) {
		if ((unsigned char)*next <= '\b')
			return true;
	}
	return false;
}

/* Returns NULL after failing. */
static const char *text_at(struct reader *reader, uint64_t index)
{
	if (index < reader->strings->len)
		return reader->strings->pdata[index];
	import_fail(&reader->import, "string %" PRIu64 " is used, but the file has only %u", index,
		    reader->strings->len);
	return NULL;
}

static bool undefined(struct reader *reader, const char *kind, uint64_t id)
{
	return import_fail(&reader->import, "%s %" PRIu64 " is used but not defined", kind, id);
}

static bool define(struct reader *reader, const char *kind, struct table *table, const void *row)
{
	uint32_t count = table->count;
	return table_intern(table, row) == count ||
	       import_fail(&reader->import, "%s %" PRIu64 " is defined twice", kind,
			   *(const uint64_t *)row);
}

static void *unpack(struct reader *reader, const ProtobufCMessageDescriptor *type,
		    const struct pprof_field *field)
{
	return pprof_unpack(&reader->import, &reader->arena, type, field->bytes);
}

static bool read_string(struct reader *reader, const struct pprof_field *field)
{
	/* Labels may hold any bytes; text ends at the first NUL. */
	struct span bytes = field->bytes;
	const char *text = import_text(&reader->import, span_split(&bytes, 0));
	g_ptr_array_add(reader->strings, (void *)text);
	return text;
}

static bool read_run_field(struct reader *reader, const struct pprof_field *field)
{
	int64_t value = field->value;
	if (field->number == PPROF_START)
		import_run(&reader->import)->start_ns = MAX(value, 0);
	else if (field->number == PPROF_DURATION)
		import_run(&reader->import)->duration = MAX(value, 0) / 1000;
	else if (field->number == PPROF_PERIOD)
		reader->sampled = value > 1;
	else
		return (reader->default_type = text_at(reader, field->value));
	return true;
}

static bool read_sample_type(struct reader *reader, const struct pprof_field *field)
{
	static const struct {
		const char *unit;
		int64_t ns;
	} times[] = {
		{ "nanoseconds", 1 },
		{ "microseconds", 1000 },
		{ "milliseconds", 1000000 },
		{ "seconds", 1000000000 },
	};
	const Pprof__ValueType *message = unpack(reader, &pprof__value_type__descriptor, field);
	struct sample_type type = { .scale = 1, .metric.sampled = reader->sampled };
	struct metric *metric = &type.metric;
	if (!message || !(metric->name = text_at(reader, message->name_text)) ||
	    !(metric->unit = text_at(reader, message->unit_text)))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
		if (g_str_equal(metric->unit, times[i].unit)) {
			metric->unit = "ns";
			type.scale = times[i].ns;
		}
	}
	if (g_str_equal(metric->name, "samples") && g_str_equal(metric->unit, "count"))
		metric->unit = "samples";
	if (g_str_equal(metric->name, "samples") || g_str_equal(metric->name, "cpu"))
		metric->sampled = 1;
	if (g_str_has_prefix(metric->name, "inuse_"))
		metric->rule = METRIC_LEVEL;
	g_array_append_val(reader->types, type);
	return reader->types->len <= PROFILE_MAX_METRICS ||
	       import_fail(&reader->import, "there are more sample types than the limit of %d",
			   PROFILE_MAX_METRICS);
}

static void restore_metric(struct reader *reader, struct span text)
{
	uint64_t rule, sampled;
	if (!span_is_number(span_word(&text), 10, &rule) || rule >= METRIC_RULE_COUNT ||
	    !span_is_number(span_word(&text), 10, &sampled))
		return;
	const char *unit = import_text(&reader->import, span_split(&text, '\t'));
	for (size_t i = 0; i < reader->types->len; i++) {
		struct metric *metric = &g_array_index(reader->types, struct sample_type, i).metric;
		if (g_str_equal(metric->name, text.start)) {
			metric->unit = unit;
			metric->rule = rule;
			metric->sampled = sampled != 0;
		}
	}
}

static void read_aliases(struct reader *reader, const char *text)
{
	char *rest;
	struct alias_row row = { .function_id = g_ascii_strtoull(text, &rest, 10) };
	row.aliases = profile_string(reader->import.profile, rest + (*rest == ' '));
	table_intern(&reader->aliases, &row);
}

static const char *aliases_of(struct reader *reader, uint64_t function_id)
{
	uint32_t found = table_find(&reader->aliases, &function_id);
	return found ? ((const struct alias_row *)table_row(&reader->aliases, found))->aliases
		     : profile_function(reader->import.profile, 0)->aliases;
}

static bool read_comment(struct reader *reader, uint64_t index)
{
	struct import *import = &reader->import;
	const char *comment = text_at(reader, index);
	if (!comment)
		return false;
	/* Once is enough, and a file could otherwise repeat a long one without end. */
	struct import_entry *seen = import_map_at(&reader->comments, 0, comment);
	if (seen->id++)
		return true;
	struct span text = span_of(comment);
	uint64_t lost;
	if (span_take(&text, PPROF_METRIC_COMMENT))
		restore_metric(reader, text);
	else if (span_take(&text, PPROF_COMMAND_COMMENT))
		import_run(import)->command = profile_string(import->profile, text.start);
	else if (span_take(&text, PPROF_LOST_COMMENT) && span_is_number(text, 10, &lost))
		import_run(import)->lost_samples = MIN(lost, INT64_MAX);
	else if (span_take(&text, PPROF_ALIASES_COMMENT))
		read_aliases(reader, comment + strlen(PPROF_ALIASES_COMMENT));
	else if (span_take(&text, PPROF_NOTE_COMMENT))
		import_note(import, text.start);
	else if (span_take(&text, GAP_COMMENT))
		gap_comments_restore(import, text);
	else if (!span_starts(text, GAP_SENTENCE_LABEL ": ") &&
		 !span_starts(text, PPROF_MAXIMUM_COMMENT))
		import_setting(import, "comment", comment);
	return true;
}

static bool read_comments(struct reader *reader, const struct pprof_field *field)
{
	if (!field->delimited)
		return read_comment(reader, field->value);
	for (struct span packed = field->bytes; !span_empty(packed);) {
		uint64_t index;
		if (!pprof_take_varint(&packed, &index))
			return import_fail(&reader->import, "the list of comments is malformed");
		if (!read_comment(reader, index))
			return false;
	}
	return true;
}

static void add_metric(struct reader *reader, struct sample_type *type)
{
	struct profile *profile = reader->import.profile;
	struct metric metric = type->metric;
	g_autofree char *name = g_strdup(*metric.name ? metric.name : "value");
	for (int copy = 2; profile_find_metric(profile, name); copy++) {
		g_free(name);
		name = g_strdup_printf("%s-%d", metric.name, copy);
	}
	metric.name = name;
	type->id = profile_add_metric(profile, metric);
}

/* pprof's default is the last sample type unless the file names one; ours is the first metric. */
static bool add_metrics(struct reader *reader)
{
	struct sample_type *types = (struct sample_type *)reader->types->data;
	size_t count = reader->types->len;
	if (!count)
		return import_fail(&reader->import, "the file has no sample type");
	size_t first = count - 1;
	for (size_t i = count; i--;) {
		if (types[i].metric.name == reader->default_type)
			first = i;
	}
	add_metric(reader, &types[first]);
	for (size_t i = 0; i < count; i++) {
		if (i != first)
			add_metric(reader, &types[i]);
	}
	return true;
}

static bool read_mapping(struct reader *reader, const struct pprof_field *field)
{
	struct import *import = &reader->import;
	const Pprof__Mapping *message = unpack(reader, &pprof__mapping__descriptor, field);
	struct image image = { 0 };
	if (!message || !(image.path = text_at(reader, message->path_text)) ||
	    !(image.build_id = text_at(reader, message->build_id_text)))
		return false;
	bool kernel =
		message->start >= IMPORT_KERNEL_START || g_str_has_prefix(image.path, "[kernel");
	struct mapping mapping = { .id = message->id,
				   .bias = message->start - message->file_offset };
	if (kernel || mapping.bias == FIXED_PROGRAM_START)
		mapping.bias = 0;
	if (kernel || *image.path || *image.build_id) {
		const char *slash = strrchr(image.path, '/');
		image.name = slash ? slash + 1 : image.path;
		image.kind = import_image_kind(image.path, kernel ? IMAGE_KERNEL : IMAGE_USER);
		mapping.image = profile_add_image(import->profile, image);
	}
	/* The first mapping is the program. */
	if (reader->mappings.count == 1 && !*import_run(import)->command)
		import_run(import)->command = image.path;
	return define(reader, "mapping", &reader->mappings, &mapping);
}

static uint32_t line_number(int64_t line)
{
	return line > 0 && line <= UINT32_MAX ? line : 0;
}

static bool read_function(struct reader *reader, const struct pprof_field *field)
{
	struct profile *profile = reader->import.profile;
	const Pprof__Function *message = unpack(reader, &pprof__function__descriptor, field);
	struct function_row row = { 0 };
	struct source source;
	if (!message || !(source.path = text_at(reader, message->path_text)) ||
	    !(row.name = text_at(reader, message->name_text ?: message->symbol_text)))
		return false;
	row.name = import_demangled(&reader->import, row.name);
	row.id = message->id;
	row.line = line_number(message->line);
	row.source = *source.path ? table_intern(&profile->tables[PROFILE_SOURCES], &source) : 0;
	return define(reader, "function", &reader->functions, &row);
}

static bool add_line(struct reader *reader, const Pprof__Line *line, struct location *location)
{
	struct import *import = &reader->import;
	uint32_t found = table_find(&reader->functions, &line->function_id);
	if (!found && line->function_id)
		return undefined(reader, "function", line->function_id);
	const struct function_row *row = table_row(&reader->functions, found);
	if (!found || !*row->name)
		return true;
	struct function function = { .name = row->name,
				     .aliases = aliases_of(reader, line->function_id),
				     .image = location->image,
				     .source = row->source,
				     .line = row->line };
	struct frame frame = {
		.function = table_intern(&import->profile->tables[PROFILE_FUNCTIONS], &function),
		.source = row->source,
		.line = line_number(line->line),
		.caller = location->frame,
	};
	location->frame = import_frame(import, frame);
	return true;
}

static uint32_t add_location(struct reader *reader, struct location location)
{
	struct profile *profile = reader->import.profile;
	if (!location.frame)
		location.frame =
			profile_add_nameless_frame(profile, location.image, location.address);
	const struct frame *frame = profile_frame(profile, location.frame);
	if (!frame->caller &&
	    g_str_equal(profile_function(profile, frame->function)->name, PROFILE_CUT_NAME)) {
		uint32_t root = profile_cut_root(profile, CUT_UNKNOWN);
		return profile_stack(profile, root)->location;
	}
	return import_location(&reader->import, location);
}

static bool read_location(struct reader *reader, const struct pprof_field *field)
{
	const Pprof__Location *message = unpack(reader, &pprof__location__descriptor, field);
	if (!message)
		return false;
	if (message->n_lines > PROFILE_MAX_INLINE_DEPTH)
		return import_fail(&reader->import, "calls are inlined deeper than the limit of %d",
				   PROFILE_MAX_INLINE_DEPTH);
	/* pprof itself takes a mapping that is not defined for none. */
	const struct mapping *mapping =
		table_row(&reader->mappings, table_find(&reader->mappings, &message->mapping_id));
	struct location location = {
		.address = message->address ? message->address - mapping->bias : 0,
		.image = mapping->image,
	};
	for (size_t i = message->n_lines; i--;) {
		if (!add_line(reader, message->lines[i], &location))
			return false;
	}
	struct import_entry entry = { .key = message->id, .id = add_location(reader, location) };
	if (entry.id >= reader->frame_counts->len)
		g_array_set_size(reader->frame_counts, entry.id + 1);
	g_array_index(reader->frame_counts, uint32_t, entry.id) = MAX(message->n_lines, 1);
	return define(reader, "location", &reader->locations, &entry);
}

static bool extend_path(struct reader *reader, struct path_node *node, uint64_t location_id)
{
	struct profile *profile = reader->import.profile;
	uint32_t location = import_map_find(&reader->locations, location_id)->id;
	if (!location)
		return undefined(reader, "location", location_id);
	uint32_t frames = g_array_index(reader->frame_counts, uint32_t, location);
	uint32_t new_stack = profile_count(profile, PROFILE_STACKS);
	node->location_id = location_id;
	node->depth += frames;
	node->stack = profile_push(profile, node->stack, location);
	reader->tree_frames += node->stack == new_stack ? frames : 0;
	if (reader->tree_frames > MAX_TREE_FRAMES)
		return import_fail(&reader->import,
				   "the call tree has more frames than the limit of %d",
				   MAX_TREE_FRAMES);
	return import_check_depth(&reader->import, node->depth);
}

/* Returns 0 after failing. */
static uint32_t read_stack(struct reader *reader, const Pprof__Sample *message)
{
	size_t count = message->n_location_ids;
	if (!count)
		return import_unknown_stack(&reader->import);
	const uint64_t *root = &message->location_ids[count - 1];
	size_t shared = 0, known = MIN(reader->path->len, count);
	g_array_set_size(reader->path, count);
	struct path_node *path = (struct path_node *)reader->path->data, node = { 0 };
	while (shared < known && path[shared].location_id == *(root - shared))
		node = path[shared++];
	for (size_t depth = shared; depth < count; depth++) {
		if (!extend_path(reader, &node, *(root - depth)))
			return 0;
		path[depth] = node;
	}
	return node.stack;
}

/* The thread that a sample's labels name. */
struct task {
	const char *name;
	uint32_t pid, tid;
};

static bool read_label(struct reader *reader, const Pprof__Label *message, struct sample *sample,
		       struct task *task)
{
	struct profile *profile = reader->import.profile;
	struct label label = { .next = sample->labels };
	if (!(label.name = text_at(reader, message->name_text)) ||
	    !(label.value = text_at(reader, message->value_text)))
		return false;
	bool is_id = !message->value_text && message->number >= 0 && message->number <= UINT32_MAX;
	if (is_id && g_str_equal(label.name, PPROF_PID_LABEL)) {
		task->pid = message->number;
	} else if (is_id && g_str_equal(label.name, PPROF_TID_LABEL)) {
		task->tid = message->number;
	} else if (g_str_equal(label.name, PPROF_THREAD_LABEL)) {
		task->name = label.value;
	} else {
		if (!message->value_text) {
			char number[24];
			g_snprintf(number, sizeof(number), "%" PRId64, message->number);
			label.value = profile_string(profile, number);
		}
		sample->labels = table_intern(&profile->tables[PROFILE_LABELS], &label);
	}
	return true;
}

static bool read_sample(struct reader *reader, const struct pprof_field *field)
{
	struct import *import = &reader->import;
	const Pprof__Sample *message = unpack(reader, &pprof__sample__descriptor, field);
	if (!message || !import_check_depth(import, message->n_location_ids))
		return false;
	if (message->n_values != reader->types->len)
		return import_fail(import, "a sample has %zu values for %u sample types",
				   message->n_values, reader->types->len);
	int64_t values[PROFILE_MAX_METRICS];
	for (size_t i = 0; i < message->n_values; i++) {
		const struct sample_type *type =
			&g_array_index(reader->types, struct sample_type, i);
		if (__builtin_mul_overflow(message->values[i], type->scale, &values[type->id - 1]))
			return import_fail_overflow(import, type->id);
	}
	struct sample sample = { .stack = read_stack(reader, message) };
	if (!sample.stack)
		return false;
	struct task task = { .name = profile_label(import->profile, 0)->name };
	for (size_t i = message->n_labels; i--;) {
		if (!read_label(reader, message->labels[i], &sample, &task))
			return false;
	}
	sample.thread = import_thread(import, task.pid, task.tid, task.name);
	return import_sample(import, &sample, values);
}

static bool find_extents(struct reader *reader, struct span bytes)
{
	while (!span_empty(bytes)) {
		const char *start = bytes.start;
		struct pprof_field field;
		reader->import.position = start - reader->content;
		if (!pprof_take_field(&bytes, &field))
			return import_fail(&reader->import, "the file is cut short or damaged");
		if (field.number > PPROF_DOCUMENTATION)
			continue;
		struct span *extent = &reader->extents[field.number];
		*extent = (struct span){ extent->start ?: start, bytes.start };
	}
	return true;
}

static bool read_each(struct reader *reader, enum pprof_field_number number,
		      bool (*read)(struct reader *, const struct pprof_field *))
{
	for (struct span bytes = reader->extents[number]; !span_empty(bytes);) {
		struct pprof_field field;
		reader->import.position = bytes.start - reader->content;
		pprof_take_field(&bytes, &field);
		if (field.number == number && !read(reader, &field))
			return false;
	}
	return true;
}

struct profile *pprof_import(GBytes *content, const char *name, GError **error)
{
	SCOPED(reader)
	reader = {
		.import = import_begin(content, name, "pprof", error),
		.strings = g_ptr_array_new(),
		.types = g_array_new(false, false, sizeof(struct sample_type)),
		.frame_counts = g_array_new(false, true, sizeof(uint32_t)),
		.path = g_array_new(false, false, sizeof(struct path_node)),
	};
	import_run(&reader.import)->traits |= RUN_HAS_LOOSE_ADDRESSES;
	reader.import.place = "byte";
	reader.content = reader.import.rest.start;
	table_init(&reader.mappings, sizeof(struct mapping), sizeof(uint64_t));
	table_init(&reader.functions, sizeof(struct function_row), sizeof(uint64_t));
	import_map_init(&reader.locations);
	import_named_map_init(&reader.comments);
	table_init(&reader.aliases, sizeof(struct alias_row), offsetof(struct alias_row, aliases));

	bool read = find_extents(&reader, reader.import.rest) &&
		    read_each(&reader, PPROF_STRING, read_string) &&
		    read_each(&reader, PPROF_START, read_run_field) &&
		    read_each(&reader, PPROF_DURATION, read_run_field) &&
		    read_each(&reader, PPROF_PERIOD, read_run_field) &&
		    read_each(&reader, PPROF_DEFAULT_SAMPLE_TYPE, read_run_field) &&
		    read_each(&reader, PPROF_SAMPLE_TYPE, read_sample_type) &&
		    read_each(&reader, PPROF_COMMENT, read_comments) && add_metrics(&reader) &&
		    read_each(&reader, PPROF_MAPPING, read_mapping) &&
		    read_each(&reader, PPROF_FUNCTION, read_function) &&
		    read_each(&reader, PPROF_LOCATION, read_location) &&
		    read_each(&reader, PPROF_SAMPLE, read_sample);
	return read ? import_finish(&reader.import) : NULL;
}
