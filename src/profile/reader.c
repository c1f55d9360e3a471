#include "profile/reader.h"

#include <string.h>

#include "profile/chunk.h"
#include "profile/column.h"
#include "profile/inferred_facts.h"
#include "profile/samples.h"
#include "profile/schema.h"

/* Tables may take this much memory, plus this many times the file (real ones: under 50). */
#define BASE_MEMORY_LIMIT ((uint64_t)256 << 20)
#define MAX_EXPANSION 1000
#define MAX_ROWS (1U << 30)
/* The most rows that a damaged byte is believed to have held. */
#define LOST_ROWS_A_BYTE 16
#define RUN_COLUMNS_IN_FIRST_RELEASE 11

struct reader {
	struct profile *profile;
	GBytes *content;
	const char *name;
	uint64_t memory_left;
	bool over_limit;
	size_t damaged_chunks;
	uint64_t damaged_bytes;
	bool ended;
	enum missing_end missing_end;
	bool is_of_first_release;
	GArray *inline_depths; /* uint16_t, by frame */
	int64_t ids[COLUMN_MAX_ROWS];
	int64_t numbers[COLUMN_MAX_ROWS];
	struct columns columns;
};

bool profile_has_magic(GBytes *content)
{
	size_t size;
	const void *bytes = g_bytes_get_data(content, &size);
	return size >= FILE_MAGIC_SIZE && memcmp(bytes, FILE_MAGIC, FILE_MAGIC_SIZE) == 0;
}

static bool spend_memory(struct reader *reader, uint64_t size)
{
	reader->over_limit |= size > reader->memory_left;
	reader->memory_left -= MIN(size, reader->memory_left);
	return !reader->over_limit;
}

/* Whether blank rows can hold the places of lost ones, so that the rest stay usable. */
static bool may_have_gaps(enum profile_table table)
{
	return table >= PROFILE_LABELS && table <= PROFILE_ARC_COSTS;
}

/* Ids ascend, and leave no gap after the rows that are known unless damage explains it. */
static bool ids_follow_on(struct reader *reader, enum profile_table table)
{
	int64_t count = profile_count(reader->profile, table);
	int64_t previous = schemas[table].changeable ? 0 : count - 1;
	uint64_t missing = 0;
	for (size_t i = 0; i < reader->columns.rows; i++) {
		int64_t id = reader->ids[i];
		if (id <= previous || id >= MAX_ROWS)
			return false;
		missing += MAX(id - count, 0);
		count = MAX(count, id + 1);
		previous = id;
	}
	if (missing > (may_have_gaps(table) ? reader->damaged_bytes * LOST_ROWS_A_BYTE : 0))
		return false;
	return (table != PROFILE_METRICS || count <= PROFILE_MAX_METRICS + 1) &&
	       spend_memory(reader, missing * schemas[table].row_size);
}

/* Turns a stored number into one that is safe to use: a reference to nothing becomes "none". */
static int64_t checked_number(const struct reader *reader, enum profile_table table,
			      const struct field *field, int64_t id, uint64_t value)
{
	if (field->type == FIELD_ENUM)
		return value < field->bound ? (int64_t)value : 0;
	if (field->type != FIELD_REFERENCE)
		return (int64_t)value;
	if (field->bound == table)
		return value && value < (uint64_t)id ? id - (int64_t)value : 0;
	return value < profile_count(reader->profile, field->bound) ? (int64_t)value : 0;
}

static bool read_number_column(struct reader *reader, enum profile_table table, size_t index,
			       uint8_t *rows)
{
	const struct schema *schema = &schemas[table];
	const struct field *field = &schema->fields[index];
	if (!columns_numbers(&reader->columns, 1 + index, reader->numbers))
		return false;
	for (size_t i = 0; i < reader->columns.rows; i++) {
		int64_t value =
			checked_number(reader, table, field, reader->ids[i], reader->numbers[i]);
		field_set_number(field, rows + i * schema->row_size, value);
	}
	return true;
}

static const void *keep_content(struct profile *profile, const struct field *field,
				struct cursor content)
{
	size_t size = cursor_left(&content);
	if (field->type == FIELD_BYTES)
		return profile_keep_bytes(profile, g_bytes_new(content.at, size));
	g_autofree char *text = g_strndup((const char *)content.at, size);
	return profile_string(profile, text);
}

static bool read_content_column(struct reader *reader, enum profile_table table, size_t index,
				uint8_t *rows)
{
	const struct schema *schema = &schemas[table];
	const struct field *field = &schema->fields[index];
	bool present = 1 + index < reader->columns.count;
	struct cursor column = present ? reader->columns.content[1 + index] : cursor_over(NULL, 0);
	struct cursor last = cursor_over(NULL, 0);
	const void *kept = NULL;
	for (size_t i = 0; i < reader->columns.rows; i++) {
		struct cursor content = cursor_take(&column, present ? cursor_uleb(&column) : 0);
		/* Millions of spans share a few names. */
		size_t size = cursor_left(&content);
		if (!size || size != cursor_left(&last) || memcmp(content.at, last.at, size) != 0)
			kept = keep_content(reader->profile, field, content);
		last = content;
		field_set_pointer(field, rows + i * schema->row_size, kept);
	}
	return !column.failed;
}

static void limit_inline_depth(struct reader *reader, struct frame *frame)
{
	uint16_t depth = g_array_index(reader->inline_depths, uint16_t, frame->caller) + 1;
	if (depth > PROFILE_MAX_INLINE_DEPTH) {
		frame->caller = 0;
		depth = 1;
	}
	g_array_append_val(reader->inline_depths, depth);
}

static void append_row(struct reader *reader, enum profile_table table, const void *row)
{
	struct table *stored = &reader->profile->tables[table];
	uint32_t id = table_append(stored, row);
	if (table == PROFILE_FRAMES)
		limit_inline_depth(reader, table_row(stored, id));
	if (table == PROFILE_SPANS)
		timed_span_limit(table_row(stored, id));
}

static void store_rows(struct reader *reader, enum profile_table table, const uint8_t *rows)
{
	struct table *stored = &reader->profile->tables[table];
	struct any_row blank;
	memcpy(&blank, table_row(stored, 0), stored->row_size);
	for (size_t i = 0; i < reader->columns.rows; i++) {
		const void *row = rows + i * stored->row_size;
		while (stored->count < reader->ids[i])
			append_row(reader, table, &blank);
		if (reader->ids[i] == stored->count)
			append_row(reader, table, row);
		else
			memcpy(table_row(stored, reader->ids[i]), row, stored->row_size);
	}
}

static bool read_table_chunk(struct reader *reader, const struct chunk *chunk)
{
	enum profile_table table = chunk->type - CHUNK_FIRST_TABLE;
	const struct schema *schema = &schemas[table];
	g_autoptr(GBytes) payload = chunk_decompress(chunk->content, chunk->size);
	if (!payload || !columns_open(payload, &reader->columns))
		return false;
	size_t count = reader->columns.rows;
	if (!spend_memory(reader, g_bytes_get_size(payload) + count * schema->row_size))
		return false;
	if (!columns_numbers(&reader->columns, 0, reader->ids) || !ids_follow_on(reader, table))
		return false;

	g_autofree uint8_t *rows = g_malloc0_n(count, schema->row_size);
	for (size_t i = 0; i < schema->field_count; i++) {
		bool good = field_is_number(&schema->fields[i])
				    ? read_number_column(reader, table, i, rows)
				    : read_content_column(reader, table, i, rows);
		if (!good)
			return false;
	}
	store_rows(reader, table, rows);
	reader->is_of_first_release |=
		table == PROFILE_RUNS && reader->columns.count <= RUN_COLUMNS_IN_FIRST_RELEASE;
	return true;
}

static void keep_sample_block(struct reader *reader, const struct chunk *chunk)
{
	const uint8_t *start = g_bytes_get_data(reader->content, NULL);
	g_ptr_array_add(
		reader->profile->sample_blocks,
		g_bytes_new_from_bytes(reader->content, chunk->content - start, chunk->size));
}

static bool read_chunk(struct reader *reader, const struct chunk *chunk, GError **error)
{
	if (reader->ended)
		return error_set(
			error, 0,
			"cannot read %s: another profile follows its end; to merge profiles, name each file",
			reader->name);
	if (chunk->type == CHUNK_SAMPLES) {
		keep_sample_block(reader, chunk);
	} else if (chunk->type == CHUNK_END) {
		reader->ended = true;
	} else if (chunk->type >= CHUNK_FIRST_TABLE &&
		   chunk->type < CHUNK_FIRST_TABLE + PROFILE_TABLE_COUNT) {
		reader->damaged_chunks += !read_table_chunk(reader, chunk);
	} else if (!(chunk->flags & CHUNK_SKIPPABLE)) {
		return error_set(
			error, 0,
			"cannot read %s: it has data of a kind (%u) that this Tally does not know; upgrade Tally",
			reader->name, chunk->type);
	}
	if (reader->over_limit)
		return error_set(
			error, 0,
			"cannot read %s: its tables expand to over %d times its size, which is past the limit",
			reader->name, MAX_EXPANSION);
	return true;
}

static bool read_header(struct reader *reader, struct cursor *cursor, GError **error)
{
	if (!profile_has_magic(reader->content))
		return error_set(error, 0, "cannot read %s: it is not a Tally profile",
				 reader->name);
	cursor_bytes(cursor, FILE_MAGIC_SIZE);
	uint32_t version = cursor_u32(cursor);
	if (cursor->failed || !version)
		return error_set(error, 0, "cannot read %s: its header is cut short or damaged",
				 reader->name);
	if (version > FILE_VERSION)
		return error_set(
			error, 0,
			"cannot read %s: it has format version %u and this Tally reads up to %d; upgrade Tally",
			reader->name, version, FILE_VERSION);
	return true;
}

/* Fills the gaps that lost chunks left, so that no reader has to think of them. */
static void fill_gaps(struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_FRAMES]) {
		if (profile_frame(profile, id)->function)
			continue;
		struct function unknown = { .name = PROFILE_UNKNOWN_NAME, .is_nameless = true };
		struct frame *frame = table_row(&profile->tables[PROFILE_FRAMES], id);
		frame->function = profile_add_function(profile, unknown);
	}
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		struct stack *stack = table_row(&profile->tables[PROFILE_STACKS], id);
		if (!stack->location)
			stack->location =
				stack->parent
					? profile_add_location(profile, (struct location){ 0 })
					: profile_cut_location(profile, CUT_FILE_DAMAGED);
	}
	profile_name_remaining(profile);
}

static bool read_file(struct reader *reader, GError **error)
{
	size_t size;
	const void *bytes = g_bytes_get_data(reader->content, &size);
	struct cursor cursor = cursor_over(bytes, size);
	if (!read_header(reader, &cursor, error))
		return false;
	reader->memory_left = BASE_MEMORY_LIMIT + (uint64_t)size * MAX_EXPANSION;

	while (cursor_left(&cursor)) {
		struct chunk chunk;
		const uint8_t *start = cursor.at;
		enum chunk_status status = chunk_next(&cursor, &chunk);
		if (status == CHUNK_GOOD && !read_chunk(reader, &chunk, error))
			return false;
		reader->damaged_chunks += status == CHUNK_DAMAGED && !reader->ended;
		reader->damaged_bytes += status == CHUNK_DAMAGED ? cursor.at - start : 0;
	}
	fill_gaps(reader->profile);
	if (reader->is_of_first_release)
		profile_upgrade_from_first_release(reader->profile);
	bool is_cut = !reader->ended && reader->missing_end == END_CUT;
	reader->profile->incomplete = reader->damaged_chunks || is_cut;
	reader->profile->is_live = !reader->ended && reader->missing_end == END_TO_COME;

	if (reader->damaged_chunks)
		profile_warn(reader->profile,
			     "%s is damaged: %zu of its parts cannot be read; showing the rest",
			     reader->name, reader->damaged_chunks);
	if (reader->profile->is_live)
		profile_warn(
			reader->profile,
			"%s is live: its recorder is still running; showing what is there so far",
			reader->name);
	if (is_cut)
		profile_warn(
			reader->profile,
			"%s is incomplete: it was cut short, or its recorder was killed; showing what is there",
			reader->name);
	return true;
}

struct profile *profile_read_as(GBytes *content, const char *name, enum missing_end missing_end,
				GError **error)
{
	AUTO(profile) profile = profile_new();
	g_autoptr(GArray) inline_depths = g_array_new(false, true, sizeof(uint16_t));
	g_autofree struct reader *reader = g_new0(struct reader, 1);
	reader->profile = profile;
	reader->content = content;
	reader->name = name;
	reader->missing_end = missing_end;
	reader->inline_depths = g_array_set_size(inline_depths, 1);
	return read_file(reader, error) ? g_steal_pointer(&profile) : NULL;
}

struct profile *profile_read(GBytes *content, const char *name, GError **error)
{
	return profile_read_as(content, name, END_CUT, error);
}

struct profile *profile_read_runs(int fd)
{
	g_autoptr(GBytes) content =
		chunk_read_some(fd, 1U << CHUNK_END | 1U << (CHUNK_FIRST_TABLE + PROFILE_RUNS) |
					    1U << (CHUNK_FIRST_TABLE + PROFILE_SETTINGS));
	return profile_read(content, "", NULL);
}
