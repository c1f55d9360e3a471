#include "profile/samples.h"

#include "profile/chunk.h"
#include "profile/column.h"

#define BLOCK_SAMPLES 16384
#define MAX_COLUMNS (SAMPLE_FIRST_METRIC + PROFILE_MAX_METRICS)

struct sample_buffer {
	size_t count;
	size_t column_count;
	int64_t columns[][BLOCK_SAMPLES];
};

struct sample_scan {
	struct profile *profile;
	size_t next_block;
	size_t block_count; /* samples added during a scan are not part of it */
	GBytes *payload;
	struct columns columns;
	int64_t *decoded[MAX_COLUMNS];
	size_t decoded_block[MAX_COLUMNS];
};

void sample_buffer_free(struct sample_buffer *buffer)
{
	g_free(buffer);
}

void samples_seal(struct profile *profile)
{
	struct sample_buffer *buffer = profile->open_block;
	if (!buffer || !buffer->count)
		return;
	g_autoptr(GByteArray) payload = g_byte_array_new();
	column_put_header(payload, buffer->count, buffer->column_count);
	for (size_t column = 0; column < buffer->column_count; column++)
		column_put_numbers(payload, buffer->columns[column], buffer->count);
	g_ptr_array_add(profile->sample_blocks, chunk_compress(payload));
	buffer->count = 0;
}

static struct sample_buffer *buffer_with_room(struct profile *profile)
{
	size_t column_count = SAMPLE_FIRST_METRIC + profile_count(profile, PROFILE_METRICS) - 1;
	struct sample_buffer *buffer = profile->open_block;
	if (buffer && buffer->column_count == column_count && buffer->count < BLOCK_SAMPLES)
		return buffer;

	g_assert(column_count <= MAX_COLUMNS);
	samples_seal(profile);
	buffer = g_realloc(buffer, sizeof(*buffer) + column_count * sizeof(buffer->columns[0]));
	buffer->count = 0;
	buffer->column_count = column_count;
	profile->open_block = buffer;
	return buffer;
}

void samples_add(struct profile *profile, const struct sample *sample, const int64_t *values)
{
	struct sample_buffer *buffer = buffer_with_room(profile);
	size_t row = buffer->count++;
	buffer->columns[SAMPLE_TIME][row] = sample->time;
	buffer->columns[SAMPLE_STACK][row] = sample->stack;
	buffer->columns[SAMPLE_THREAD][row] = sample->thread;
	buffer->columns[SAMPLE_CPU][row] = sample->cpu;
	buffer->columns[SAMPLE_LABELS][row] = sample->labels;
	for (size_t column = SAMPLE_FIRST_METRIC; column < buffer->column_count; column++)
		buffer->columns[column][row] = values[column - SAMPLE_FIRST_METRIC];
}

struct sample_scan *sample_scan_new(struct profile *profile)
{
	samples_seal(profile);
	struct sample_scan *scan = g_new0(struct sample_scan, 1);
	scan->profile = profile;
	scan->block_count = profile->sample_blocks->len;
	return scan;
}

void sample_scan_free(struct sample_scan *scan)
{
	for (size_t column = 0; column < MAX_COLUMNS; column++)
		g_free(scan->decoded[column]);
	g_clear_pointer(&scan->payload, g_bytes_unref);
	g_free(scan);
}

void sample_scan_divide(struct sample_scan *scan, size_t part, size_t parts)
{
	scan->next_block = scan->block_count * part / parts;
	scan->block_count = scan->block_count * (part + 1) / parts;
}

static void warn_of_malformed_block(struct profile *profile)
{
	static GMutex lock;
	g_mutex_lock(&lock);
	profile->incomplete = true;
	const char *warning = "some samples are malformed and were left out";
	if (!g_ptr_array_find_with_equal_func(profile->warnings, warning, g_str_equal, NULL))
		profile_warn(profile, "%s", warning);
	g_mutex_unlock(&lock);
}

size_t sample_scan_next(struct sample_scan *scan)
{
	const GPtrArray *blocks = scan->profile->sample_blocks;
	while (scan->next_block < scan->block_count) {
		size_t size;
		const void *frame = g_bytes_get_data(blocks->pdata[scan->next_block++], &size);
		g_clear_pointer(&scan->payload, g_bytes_unref);
		scan->payload = chunk_decompress(frame, size);
		if (!scan->payload || !columns_open(scan->payload, &scan->columns))
			warn_of_malformed_block(scan->profile);
		else if (scan->columns.rows)
			return scan->columns.rows;
	}
	return 0;
}

static void replace_unknown_ids(int64_t *ids, size_t count, uint64_t limit)
{
	for (size_t i = 0; i < count; i++)
		ids[i] = (uint64_t)ids[i] < limit ? ids[i] : 0;
}

static void make_column_safe(struct profile *profile, size_t column, int64_t *values, size_t count)
{
	if (column == SAMPLE_STACK)
		replace_unknown_ids(values, count, profile_count(profile, PROFILE_STACKS));
	else if (column == SAMPLE_THREAD)
		replace_unknown_ids(values, count, profile_count(profile, PROFILE_THREADS));
	else if (column == SAMPLE_LABELS)
		replace_unknown_ids(values, count, profile_count(profile, PROFILE_LABELS));
	else if (column == SAMPLE_CPU)
		replace_unknown_ids(values, count, SAMPLE_MAX_CPUS + 1);
}

static const int64_t *decode_column(struct sample_scan *scan, size_t column)
{
	g_assert(column < MAX_COLUMNS);
	if (scan->decoded_block[column] == scan->next_block)
		return scan->decoded[column];
	if (!scan->decoded[column])
		scan->decoded[column] = g_new(int64_t, COLUMN_MAX_ROWS);
	if (!columns_numbers(&scan->columns, column, scan->decoded[column]))
		warn_of_malformed_block(scan->profile);
	make_column_safe(scan->profile, column, scan->decoded[column], scan->columns.rows);
	scan->decoded_block[column] = scan->next_block;
	return scan->decoded[column];
}

const int64_t *sample_scan_column(struct sample_scan *scan, enum sample_column column)
{
	return decode_column(scan, column);
}

const int64_t *sample_scan_values(struct sample_scan *scan, uint32_t metric)
{
	return decode_column(scan, SAMPLE_FIRST_METRIC + metric - 1);
}

int64_t samples_total(struct profile *profile, uint32_t metric)
{
	enum metric_rule rule = profile_metric(profile, metric)->rule;
	int64_t total = 0;
	AUTO(sample_scan) scan = sample_scan_new(profile);
	for (size_t count; (count = sample_scan_next(scan));) {
		const int64_t *values = sample_scan_values(scan, metric);
		for (size_t i = 0; i < count; i++)
			total = metric_combine(rule, total, values[i]);
	}
	return total;
}

void samples_replace_ids(struct profile *profile, enum sample_column which, const uint32_t *new_ids)
{
	g_autofree int64_t *replaced = g_new(int64_t, COLUMN_MAX_ROWS);
	AUTO(sample_scan) scan = sample_scan_new(profile);
	for (size_t count; (count = sample_scan_next(scan));) {
		const int64_t *ids = sample_scan_column(scan, which);
		for (size_t i = 0; i < count; i++)
			replaced[i] = new_ids[ids[i]];

		g_autoptr(GByteArray) payload = g_byte_array_new();
		column_put_header(payload, count, scan->columns.count);
		for (size_t column = 0; column < scan->columns.count; column++) {
			const struct cursor *content = &scan->columns.content[column];
			if (column == which) {
				column_put_numbers(payload, replaced, count);
			} else {
				column_put_varint(payload, cursor_left(content));
				g_byte_array_append(payload, content->at, cursor_left(content));
			}
		}
		void **block = &profile->sample_blocks->pdata[scan->next_block - 1];
		g_bytes_unref(*block);
		*block = chunk_compress(payload);
	}
}

void profile_replace_stacks(struct profile *profile, struct table *old, const uint32_t *new_ids)
{
	/* A scan checks the samples' stacks against the table that they refer to. */
	struct table *stacks = &profile->tables[PROFILE_STACKS];
	struct table replacement = *stacks;
	*stacks = *old;
	samples_replace_ids(profile, SAMPLE_STACK, new_ids);
	table_for_each(id, &profile->tables[PROFILE_CONTEXT_COSTS]) {
		struct context_cost *cost = table_row(&profile->tables[PROFILE_CONTEXT_COSTS], id);
		cost->stack = new_ids[cost->stack];
	}
	table_for_each(id, &profile->tables[PROFILE_CONTENTIONS]) {
		struct contention *side = table_row(&profile->tables[PROFILE_CONTENTIONS], id);
		side->stack = new_ids[side->stack];
	}
	struct table *objects = &profile->tables[PROFILE_SHARED_OBJECTS];
	table_for_each(id, objects) {
		struct shared_object *object = table_row(objects, id);
		object->stack = new_ids[object->stack];
	}
	table_drop_index(objects);
	table_deinit(stacks);
	*stacks = replacement;
}
