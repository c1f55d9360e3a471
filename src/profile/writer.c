#include "profile/writer.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "profile/chunk.h"
#include "profile/column.h"
#include "profile/samples.h"
#include "profile/schema.h"

/* A chunk ends early once its rows hold this much text and code. */
#define CHUNK_TARGET_SIZE (8 << 20)

struct profile_writer {
	struct profile *profile;
	int fd;
	char *name;
	uint64_t size;
	uint32_t written[PROFILE_TABLE_COUNT]; /* rows below this id are in the file */
	GByteArray *pending;
	/* For a batch. They are kept, since fresh pages would cost more than the encoding. */
	int64_t *ids, *values;
	GByteArray *payload;
};

struct profile_writer *profile_writer_new(struct profile *profile, int fd, const char *name)
{
	struct profile_writer *writer = g_new0(struct profile_writer, 1);
	writer->profile = profile;
	writer->fd = fd;
	writer->name = g_strdup(name);
	writer->pending = g_byte_array_new();
	writer->ids = g_new(int64_t, COLUMN_MAX_ROWS);
	writer->values = g_new(int64_t, COLUMN_MAX_ROWS);
	writer->payload = g_byte_array_new();
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		writer->written[table] = 1;
	chunk_put_file_header(writer->pending);
	return writer;
}

void profile_writer_free(struct profile_writer *writer)
{
	g_byte_array_unref(writer->pending);
	g_byte_array_unref(writer->payload);
	g_free(writer->ids);
	g_free(writer->values);
	g_free(writer->name);
	g_free(writer);
}

uint64_t profile_writer_size(const struct profile_writer *writer)
{
	return writer->size;
}

static bool write_pending(struct profile_writer *writer, GError **error)
{
	GByteArray *pending = writer->pending;
	for (size_t done = 0; done < pending->len;) {
		ssize_t count = write(writer->fd, pending->data + done, pending->len - done);
		if (count < 0 && errno == EINTR)
			continue;
		if (count < 0)
			return error_set(error, errno, "cannot write %s: %s", writer->name,
					 g_strerror(errno));
		done += count;
		writer->size += count;
	}
	g_byte_array_set_size(pending, 0);
	return true;
}

static const void *field_content(const struct field *field, const void *row, size_t *size)
{
	const void *pointer = field_pointer(field, row);
	if (field->type == FIELD_BYTES)
		return g_bytes_get_data((GBytes *)pointer, size);
	*size = strlen(pointer);
	return pointer;
}

/* A stretch of a table's rows that goes into one chunk. */
struct row_batch {
	enum profile_table table;
	const struct table *rows;
	const int64_t *ids;
	size_t count;
};

static void put_number_column(GByteArray *payload, const struct row_batch *batch,
			      const struct field *field, int64_t *values)
{
	/* A row of the same table is nearly always a recent one, so its distance is stored. */
	bool relative = field->type == FIELD_REFERENCE && field->bound == batch->table;
	for (size_t i = 0; i < batch->count; i++) {
		int64_t value = field_number(field, table_row(batch->rows, batch->ids[i]));
		values[i] = relative && value ? batch->ids[i] - value : value;
	}
	column_put_numbers(payload, values, batch->count);
}

static void put_content_column(GByteArray *payload, const struct row_batch *batch,
			       const struct field *field)
{
	g_autoptr(GByteArray) column = g_byte_array_new();
	for (size_t i = 0; i < batch->count; i++) {
		size_t size;
		const void *content =
			field_content(field, table_row(batch->rows, batch->ids[i]), &size);
		column_put_varint(column, size);
		g_byte_array_append(column, content, size);
	}
	column_put_bytes(payload, column);
}

static void put_batch(struct profile_writer *writer, const struct row_batch *batch)
{
	const struct schema *schema = &schemas[batch->table];
	GByteArray *payload = g_byte_array_set_size(writer->payload, 0);
	column_put_header(payload, batch->count, 1 + schema->field_count);
	column_put_numbers(payload, batch->ids, batch->count);
	for (size_t i = 0; i < schema->field_count; i++) {
		if (field_is_number(&schema->fields[i]))
			put_number_column(payload, batch, &schema->fields[i], writer->values);
		else
			put_content_column(payload, batch, &schema->fields[i]);
	}
	g_autoptr(GBytes) compressed = chunk_compress(payload);
	chunk_put(writer->pending, CHUNK_FIRST_TABLE + batch->table,
		  schema->optional ? CHUNK_SKIPPABLE : 0, compressed);
}

static size_t content_size(const struct schema *schema, const void *row)
{
	size_t total = 0;
	for (size_t i = 0; i < schema->field_count; i++) {
		size_t size = 0;
		if (!field_is_number(&schema->fields[i]))
			field_content(&schema->fields[i], row, &size);
		total += size;
	}
	return total;
}

static int compare_ids(const void *left, const void *right)
{
	uint32_t left_id = *(const uint32_t *)left;
	uint32_t right_id = *(const uint32_t *)right;
	return (left_id > right_id) - (left_id < right_id);
}

/* Leaves the ids of the rows that the file has an older form of, once each and ascending. */
static void tidy_changed_ids(GArray *changed, uint32_t written)
{
	uint32_t *ids = (uint32_t *)changed->data;
	size_t count = 0;
	for (size_t i = 0; i < changed->len; i++) {
		if (ids[i] < written)
			ids[count++] = ids[i];
	}
	g_array_sort(g_array_set_size(changed, count), compare_ids);
	count = 0;
	for (size_t i = 0; i < changed->len; i++) {
		if (!count || ids[i] != ids[count - 1])
			ids[count++] = ids[i];
	}
	g_array_set_size(changed, count);
}

static bool has_content(const struct schema *schema)
{
	for (size_t i = 0; i < schema->field_count; i++) {
		if (!field_is_number(&schema->fields[i]))
			return true;
	}
	return false;
}

/* The changed rows, and then those that the file lacks. */
static void put_table(struct profile_writer *writer, enum profile_table table)
{
	GArray *changed = writer->profile->changed[table];
	uint32_t written = writer->written[table], count = profile_count(writer->profile, table);
	tidy_changed_ids(changed, written);
	bool may_end_early = has_content(&schemas[table]);
	for (size_t next = 0, end = changed->len + count - written; next < end;) {
		struct row_batch batch = { table, &writer->profile->tables[table],
					   .ids = writer->ids };
		for (size_t size = 0;
		     next < end && batch.count < COLUMN_MAX_ROWS && size < CHUNK_TARGET_SIZE;
		     next++) {
			uint32_t id = next < changed->len ? g_array_index(changed, uint32_t, next)
							  : written + next - changed->len;
			writer->ids[batch.count++] = id;
			if (may_end_early)
				size += content_size(&schemas[table], table_row(batch.rows, id));
		}
		put_batch(writer, &batch);
	}
	g_array_set_size(changed, 0);
	writer->written[table] = count;
}

bool profile_writer_flush(struct profile_writer *writer, GError **error)
{
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		put_table(writer, table);

	samples_seal(writer->profile);
	GPtrArray *blocks = writer->profile->sample_blocks;
	for (size_t i = 0; i < blocks->len; i++) {
		chunk_put(writer->pending, CHUNK_SAMPLES, 0, blocks->pdata[i]);
		if (writer->pending->len >= CHUNK_TARGET_SIZE && !write_pending(writer, error))
			return false;
	}
	g_ptr_array_set_size(blocks, 0);
	return write_pending(writer, error);
}

/* The copy of a cut or live file is itself whole and never grows, so only a row can still tell. */
static void keep_cut(struct profile *profile)
{
	if (!profile->incomplete && !profile->is_live)
		return;
	bool has_one_run = profile_count(profile, PROFILE_RUNS) == 2;
	profile_add_gap(profile, (struct gap){ .kind = GAP_FILE_CUT, .run = has_one_run ? 1 : 0 });
	profile->incomplete = profile->is_live = false;
}

bool profile_writer_finish(struct profile_writer *writer, GError **error)
{
	keep_cut(writer->profile);
	if (!profile_writer_flush(writer, error))
		return false;
	g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
	chunk_put(writer->pending, CHUNK_END, 0, nothing);
	return write_pending(writer, error);
}
