/* Properties of the profile file: nothing is lost, and no damage makes a reader crash or lie. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "profile/chunk.h"
#include "profile/column.h"
#include "profile/merge.h"
#include "profile/reader.h"
#include "profile/schema.h"
#include "profile/writer.h"
#include "query/regroup.h"
#include "random_profile.h"
#include "render/caveats.h"
#include "render/info.h"
#include "render/report.h"

#define FLUSHES 3
#define SAMPLES_A_FLUSH 10

struct recording {
	struct random_profile made;
	GBytes *file;
	size_t flush_ends[FLUSHES];
};

static void recording_init(struct recording *recording, uint32_t seed, size_t samples_a_flush)
{
	random_profile_init(&recording->made, seed);
	random_profile_add_interpreter(&recording->made);
	int fd = memfd_create("profile", 0);
	AUTO(profile_writer) writer = profile_writer_new(recording->made.profile, fd, "file");
	for (size_t i = 0; i < FLUSHES; i++) {
		random_profile_grow(&recording->made, samples_a_flush);
		assert_true(profile_writer_flush(writer, NULL));
		recording->flush_ends[i] = profile_writer_size(writer);
	}
	assert_true(profile_writer_finish(writer, NULL));
	size_t size = profile_writer_size(writer);
	void *bytes = g_malloc(size);
	assert_int_equal(pread(fd, bytes, size, 0), size);
	close(fd);
	recording->file = g_bytes_new_take(bytes, size);
}

static void recording_deinit(struct recording *recording)
{
	random_profile_deinit(&recording->made);
	g_bytes_unref(recording->file);
}

static void assert_same_field(const struct field *field, const void *a, const void *b)
{
	if (field_is_number(field))
		assert_int_equal(field_number(field, a), field_number(field, b));
	else if (field->type == FIELD_TEXT)
		assert_string_equal(field_pointer(field, a), field_pointer(field, b));
	else
		assert_true(g_bytes_equal(field_pointer(field, a), field_pointer(field, b)));
}

static void assert_same_tables(const struct profile *a, const struct profile *b)
{
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++) {
		assert_true(profile_count(a, table) > 1);
		assert_int_equal(profile_count(a, table), profile_count(b, table));
		table_for_each(id, &a->tables[table]) {
			for (size_t i = 0; i < schemas[table].field_count; i++)
				assert_same_field(&schemas[table].fields[i],
						  table_row(&a->tables[table], id),
						  table_row(&b->tables[table], id));
		}
	}
}

/* Checks that the profile's samples are the first of `expected`, and returns how many it has. */
static size_t assert_first_samples(struct profile *profile, const GArray *expected)
{
	size_t next = 0;
	AUTO(sample_scan) scan = sample_scan_new(profile);
	for (size_t count; (count = sample_scan_next(scan));) {
		assert_true(next + count <= expected->len);
		for (size_t i = 0; i < count; i++) {
			struct plain_sample
				found = { .sample = {
						  .time = sample_scan_column(scan, SAMPLE_TIME)[i],
						  .stack =
							  sample_scan_column(scan, SAMPLE_STACK)[i],
						  .thread = sample_scan_column(scan,
									       SAMPLE_THREAD)[i],
						  .cpu = sample_scan_column(scan, SAMPLE_CPU)[i],
						  .labels = sample_scan_column(scan,
									       SAMPLE_LABELS)[i],
					  } };
			for (uint32_t metric = 1; metric <= RANDOM_METRICS; metric++)
				found.values[metric - 1] = sample_scan_values(scan, metric)[i];
			assert_memory_equal(&found,
					    &g_array_index(expected, struct plain_sample, next++),
					    sizeof(found));
		}
	}
	return next;
}

static void columns_keep_any_numbers(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree struct columns *columns = g_new(struct columns, 1);
	for (int round = 0; round < 3000; round++) {
		int64_t values[40], decoded[40];
		size_t count = g_rand_int_range(random, 1, G_N_ELEMENTS(values));
		uint64_t base = round % 2 ? (uint64_t)INT64_MAX - 9 : 0;
		for (size_t i = 0; i < count; i++) {
			uint64_t high = g_rand_int(random);
			int64_t bits = (int64_t)(high << 32 | g_rand_int(random));
			values[i] = (int64_t)(base +
					      (bits >> g_rand_int_range(random, round % 64, 64)));
		}
		GByteArray *out = g_byte_array_new();
		column_put_header(out, count, 1);
		column_put_numbers(out, values, count);
		/* Of exactly its size, so that a sanitizer sees a read past the end. */
		g_autoptr(GBytes) payload = g_bytes_new(out->data, out->len);
		g_byte_array_unref(out);
		assert_true(columns_open(payload, columns) && columns_numbers(columns, 0, decoded));
		assert_memory_equal(values, decoded, count * sizeof(*values));
		columns->content[0].end--;
		assert_false(columns_numbers(columns, 0, decoded));
	}
}

static void what_is_written_is_read(void **state)
{
	for (uint32_t seed = 0; seed < 30; seed++) {
		SCOPED(recording) recording;
		recording_init(&recording, seed, seed ? seed : 20000);
		AUTO(profile) profile = profile_read(recording.file, "file", NULL);
		assert_int_equal(profile->warnings->len, 0);
		assert_same_tables(recording.made.profile, profile);
		assert_int_equal(assert_first_samples(profile, recording.made.samples),
				 recording.made.samples->len);
	}
}

static void a_cut_keeps_every_whole_flush(void **state)
{
	SCOPED(recording) recording;
	recording_init(&recording, 1, SAMPLES_A_FLUSH);
	for (size_t size = 0; size < g_bytes_get_size(recording.file); size++) {
		g_autoptr(GBytes) cut = g_bytes_new(g_bytes_get_data(recording.file, NULL), size);
		AUTO(profile) profile = profile_read(cut, "file", NULL);
		assert_int_equal(profile != NULL, size >= FILE_HEADER_SIZE);
		if (!profile)
			continue;
		assert_true(profile->incomplete && profile->warnings->len == 1);
		size_t flushes = 0;
		while (flushes < FLUSHES && recording.flush_ends[flushes] <= size)
			flushes++;
		assert_int_equal(assert_first_samples(profile, recording.made.samples),
				 flushes * SAMPLES_A_FLUSH);
	}
}

/* Prints a report, whose rows must add up. */
static void report_on(struct query *query, enum grouping by, bool tree)
{
	FILE *out = fopen("/dev/null", "we");
	struct row_limits limits = { 0 };
	AUTO(rows) rows = tree ? rows_tree(query, by, &limits, NULL) : rows_flat(query, by, NULL);
	g_autoptr(GPtrArray) caveats = caveats_new(query, &rows->summary);
	struct report report = { query, &rows->summary, caveats, .rows = rows };
	struct terminal terminal = { .out = out, .width = 60, .colour = true };
	report_print_heading(&report, &terminal);
	report_print_rows(&report, &terminal);
	g_autoptr(json_t) info = by == BY_FUNCTION ? info_describe(query->profile) : NULL;
	if (info)
		info_print(info, 0, &terminal);
	fclose(out);

	int64_t sum = 0;
	for (size_t i = 0; i < rows->list->len; i++)
		sum = metric_combine(query_rule(query), sum, rows_get(rows, i)->self);
	assert_int_equal(sum, rows->summary.total);
}

static void a_flipped_bit_is_noticed_and_costs_one_chunk(void **state)
{
	SCOPED(recording) recording;
	recording_init(&recording, 2, SAMPLES_A_FLUSH);
	size_t size = g_bytes_get_size(recording.file);
	for (size_t at = FILE_HEADER_SIZE; at < size; at++) {
		uint8_t *bytes = g_memdup2(g_bytes_get_data(recording.file, NULL), size);
		bytes[at] ^= 1 << random_below(&recording.made, 8);
		g_autoptr(GBytes) damaged = g_bytes_new_take(bytes, size);
		AUTO(profile) profile = profile_read(damaged, "file", NULL);
		assert_true(profile && profile->incomplete && profile->warnings->len);
		assert_in_range(profile->sample_blocks->len, FLUSHES - 1, FLUSHES);
		AUTO(query) query = query_new(profile, NULL, NULL, NULL);
		if (query && at % 7 == 0)
			report_on(query, at % (BY_CPU + 1), at % 3 == 0);
	}
}

/* Changes bytes inside the payloads and puts right checksums on them, as a faulty writer would. */
static GBytes *garble(struct recording *recording)
{
	struct cursor cursor = cursor_over(g_bytes_get_data(recording->file, NULL),
					   g_bytes_get_size(recording->file));
	cursor_bytes(&cursor, FILE_HEADER_SIZE);
	GByteArray *file = g_byte_array_new();
	chunk_put_file_header(file);
	struct chunk chunk;
	while (chunk_next(&cursor, &chunk) == CHUNK_GOOD && chunk.type != CHUNK_END) {
		g_autoptr(GBytes) content = g_bytes_new(chunk.content, chunk.size);
		if (random_below(&recording->made, 8) == 0) {
			g_autoptr(GByteArray) payload =
				g_bytes_unref_to_array(chunk_decompress(chunk.content, chunk.size));
			uint32_t at = random_below(&recording->made, payload->len);
			payload->data[at] = random_below(&recording->made, at % 2 ? 8 : 256);
			g_bytes_unref(content);
			content = chunk_compress(payload);
		}
		chunk_put(file, chunk.type, chunk.flags, content);
	}
	return g_byte_array_free_to_bytes(file);
}

static void garbled_content_still_adds_up(void **state)
{
	for (uint32_t seed = 0; seed < 200; seed++) {
		SCOPED(recording) recording;
		recording_init(&recording, seed, SAMPLES_A_FLUSH);
		g_autoptr(GBytes) file = garble(&recording);
		AUTO(profile) read = profile_read(file, "file", NULL);
		assert_non_null(read);
		if (seed % 3 == 0 && profile_count(read, PROFILE_RUNS) > 1)
			((struct run *)profile_change(read, PROFILE_RUNS, 1))->flags =
				RUN_ARCS_ONLY;
		AUTO(profile) profile = profile_new();
		assert_true(profile_merge(profile, read, NULL));

		g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
		struct regrouping regrouping = { .collapse_recursion = seed % 5 == 0 };
		assert_true(regroup(profile, &regrouping, used, NULL));
		AUTO(query) query = query_new(seed % 2 ? profile : read, NULL, NULL, NULL);
		for (enum grouping by = 0; query && by <= BY_CPU; by++)
			report_on(query, by, random_below(&recording.made, 2));
	}
}

static void list_row(GPtrArray *lines, const struct profile *profile, size_t table, uint32_t id)
{
	GString *line = g_string_new(NULL);
	g_string_printf(line, "table %zu row %u: ", table, id);
	const void *row = table_row(&profile->tables[table], id);
	for (size_t i = 0; i < schemas[table].field_count; i++) {
		const struct field *field = &schemas[table].fields[i];
		g_autofree char *text = NULL;
		if (field_is_number(field)) {
			text = g_strdup_printf("%" PRId64, field_number(field, row));
		} else if (field->type == FIELD_TEXT) {
			text = g_strescape(field_pointer(field, row), NULL);
		} else {
			GBytes *bytes = (GBytes *)field_pointer(field, row);
			text = g_base64_encode(g_bytes_get_data(bytes, NULL),
					       g_bytes_get_size(bytes));
		}
		g_string_append_printf(line, "%s;", text);
	}
	g_ptr_array_add(lines, g_string_free(line, false));
}

static GPtrArray *list_content(struct profile *profile)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++) {
		table_for_each(id, &profile->tables[table])
			list_row(lines, profile, table, id);
	}
	AUTO(sample_scan) scan = sample_scan_new(profile);
	for (size_t count; (count = sample_scan_next(scan));) {
		for (size_t i = 0; i < count; i++) {
			GString *line = g_string_new("sample: ");
			for (int column = 0; column < SAMPLE_FIRST_METRIC + RANDOM_METRICS;
			     column++)
				g_string_append_printf(line, "%" PRId64 ";",
						       sample_scan_column(scan, column)[i]);
			g_ptr_array_add(lines, g_string_free(line, false));
		}
	}
	return lines;
}

static GBytes *read_data(const char *stem, const char *suffix)
{
	g_autofree char *path =
		g_strdup_printf("%s/%s.%s", g_getenv("TALLY_TEST_DATA"), stem, suffix);
	char *content;
	size_t size;
	assert_true(g_file_get_contents(path, &content, &size, NULL));
	return g_bytes_new_take(content, size);
}

/* Released files must open for ever, so these never change. A row may gain fields at its end. */
static void assert_stored_file_is_read_whole(const char *stem)
{
	g_autoptr(GBytes) file = read_data(stem, "tally");
	g_autoptr(GBytes) listing = read_data(stem, "txt");
	AUTO(profile) profile = profile_read(file, "file", NULL);
	assert_true(profile && !profile->warnings->len);
	g_autoptr(GPtrArray) found = list_content(profile);
	g_auto(GStrv) expected = g_strsplit(g_bytes_get_data(listing, NULL), "\n", -1);
	assert_int_equal(found->len, g_strv_length(expected) - 1);
	for (size_t i = 0; i < found->len; i++) {
		if (!g_str_has_prefix(found->pdata[i], expected[i]))
			fail_msg("expected %s but read %s", expected[i], (char *)found->pdata[i]);
	}
}

static void the_stored_version_1_files_are_read_whole(void **state)
{
	assert_stored_file_is_read_whole("version-1");
	assert_stored_file_is_read_whole("version-1-python");
	assert_stored_file_is_read_whole("version-1-spans");
	assert_stored_file_is_read_whole("version-1-sharing");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_stored_version_1_files_are_read_whole),
		cmocka_unit_test(columns_keep_any_numbers),
		cmocka_unit_test(what_is_written_is_read),
		cmocka_unit_test(a_cut_keeps_every_whole_flush),
		cmocka_unit_test(a_flipped_bit_is_noticed_and_costs_one_chunk),
		cmocka_unit_test(garbled_content_still_adds_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
