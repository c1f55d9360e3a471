/* Damaged files of each foreign format are refused with a place, or read into a sound profile. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "foreign_samples.h"
#include "formats/export.h"
#include "formats/exporters.h"
#include "formats/importers.h"
#include "profile/samples.h"

#define ROUNDS 2000
#define ROUNDS_PER_EXPORT 25

struct format {
	bool (*detect)(GBytes *content);
	struct profile *(*read)(GBytes *content, const char *name, GError **error);
	const char *text;
};

static void mutate(GRand *random, GString *bytes)
{
	static const char *const pieces[] = {
		"\n",
		" ",
		"\t",
		"(",
		")",
		";",
		":",
		"=",
		"-",
		"+",
		"*",
		"0",
		"0x",
		"'2",
		"9223372036854775807",
		"18446744073709551615",
		"ffffffffffffffff",
		"\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
	};
	int size = (int)bytes->len, at = g_rand_int_range(random, 0, size);
	int length = g_rand_int_range(random, 0, MIN(size - at, 40) + 1);
	int kind = g_rand_int_range(random, 0, 9);
	if (kind < 3)
		bytes->str[at] = (char)g_rand_int_range(random, 0, kind ? 256 : 16);
	else if (kind < 5)
		g_string_insert(bytes, at,
				pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
	else if (kind < 6)
		g_string_erase(bytes, at, length);
	else if (kind < 8)
		g_string_insert_len(bytes, g_rand_int_range(random, 0, size), bytes->str + at,
				    length);
	else
		g_string_truncate(bytes, at);
}

static void check_references(const struct profile *profile)
{
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		assert_true(profile_stack(profile, id)->parent < id);
		assert_in_range(profile_stack(profile, id)->location, 1,
				profile_count(profile, PROFILE_LOCATIONS) - 1);
	}
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		uint32_t frame = profile_location(profile, id)->frame;
		assert_in_range(frame, 1, profile_count(profile, PROFILE_FRAMES) - 1);
		assert_in_range(profile_frame(profile, frame)->function, 1,
				profile_count(profile, PROFILE_FUNCTIONS) - 1);
	}
}

static void export_every_way(struct profile *profile)
{
	AUTO(query) query = query_new(profile, NULL, NULL, NULL);
	assert_non_null(query);
	FILE *out = fopen("/dev/null", "w");
	for (const struct exporter *exporter = exporters; exporter->format; exporter++) {
		g_autoptr(GError) error = NULL;
		if (exporter->write)
			assert_true(exporter->write(query, out, &error) == !error);
	}
	fclose(out);
}

static void check_mutations(const struct format *format, const GString *clean)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int read_count = 0;
	for (int round = 0; round < ROUNDS; round++) {
		g_autoptr(GString) bytes = g_string_new_len(clean->str, (gssize)clean->len);
		for (int i = 0; i < round % 4 + (round > 0) && bytes->len; i++)
			mutate(random, bytes);
		/* A copy of the exact size, so that the sanitizer sees any read past the end. */
		g_autoptr(GBytes) content = g_bytes_new(bytes->str, bytes->len);
		bool detected = format->detect(content);
		g_autoptr(GError) error = NULL;
		AUTO(profile) profile = format->read(content, "input", &error);
		assert_true(round || (detected && profile));
		assert_true(!profile == (error != NULL));
		if (!profile) {
			assert_true(strstr(error->message, ": line ") ||
				    strstr(error->message, ": byte "));
			continue;
		}
		check_references(profile);
		if (read_count++ % ROUNDS_PER_EXPORT == 0)
			export_every_way(profile);
	}
	assert_in_range(read_count, ROUNDS / 50, ROUNDS - ROUNDS / 50);
}

static void test_text(void **state)
{
	const struct format *format = *state;
	g_autoptr(GString) clean = g_string_new(format->text);
	check_mutations(format, clean);
}

static void test_pprof(void **state)
{
	g_autoptr(GBytes) text = g_bytes_new_static(sample_perf_script, strlen(sample_perf_script));
	AUTO(profile) profile = perf_script_import(text, "input", NULL);
	AUTO(query) query = query_new(profile, NULL, NULL, NULL);
	FILE *file = tmpfile();
	assert_true(pprof_export(query, file, NULL));
	fflush(file);
	lseek(fileno(file), 0, SEEK_SET);
	gzFile compressed = gzdopen(dup(fileno(file)), "r");
	char bytes[4096];
	g_autoptr(GString) clean =
		g_string_new_len(bytes, gzread(compressed, bytes, sizeof(bytes)));
	gzclose(compressed);
	fclose(file);
	check_mutations(&(struct format){ pprof_detect, pprof_import, NULL }, clean);
}

static void test_gperftools(void **state)
{
	g_autoptr(GString) clean = sample_gperftools();
	check_mutations(&(struct format){ gperftools_detect, gperftools_import, NULL }, clean);
}

/* Whatever the mappings' order and the words' width, each address gets its offset in its file. */
static void test_random_gperftools(void **state)
{
	enum {
		MAPPINGS = 5,
		SIZE = 0x1000,
		RECORDS = 20
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	for (int round = 0; round < 100; round++) {
		uint64_t words[5 + RECORDS * 4 + 3] = { 0, 3, 0, 1000, 0 }, *record = words + 5;
		for (int i = 0; i < RECORDS; i++, record += 4) {
			record[0] = g_rand_int_range(random, 1, 1000);
			record[1] = 2;
			record[2] = SIZE + g_rand_int_range(random, 0, MAPPINGS * SIZE / 2) * 2;
			record[3] = SIZE + g_rand_int_range(random, 0, MAPPINGS * SIZE / 2) * 2 + 1;
		}
		record[1] = 1;
		GString *bytes = g_string_new(NULL);
		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			g_string_append_len(bytes, (char *)&words[i], round % 2 ? 4 : 8);
		for (int i = 0; i < MAPPINGS; i++) {
			int start = (1 + (i * 2 + round) % MAPPINGS) * SIZE;
			g_string_append_printf(bytes, "%x-%x r-xp %x 0:0 1 /no/%d\n", start,
					       start + SIZE, start * 2, start);
		}
		g_autoptr(GBytes) content = g_string_free_to_bytes(bytes);
		AUTO(profile) profile = gperftools_import(content, "input", NULL);
		AUTO(sample_scan) scan = sample_scan_new(profile);
		assert_int_equal(sample_scan_next(scan), RECORDS);
		for (int i = 0; i < RECORDS; i++) {
			record = words + 5 + 4 * i;
			assert_int_equal(sample_scan_values(scan, 1)[i], record[0] * 1000000);
			uint32_t stack = sample_scan_column(scan, SAMPLE_STACK)[i];
			for (int depth = 0; depth < 2; depth++) {
				const struct location *found = profile_location(
					profile, profile_stack(profile, stack)->location);
				uint64_t address = record[2 + depth] - depth,
					 start = address / SIZE * SIZE;
				assert_int_equal(found->address, address + start);
				assert_int_equal(
					g_ascii_strtoull(profile_image(profile, found->image)->name,
							 NULL, 10),
					start);
				stack = profile_stack(profile, stack)->parent;
			}
		}
	}
}

int main(void)
{
	static struct format formats[] = {
		{ folded_detect, folded_import, sample_folded },
		{ callgrind_detect, callgrind_import, sample_callgrind },
		{ perf_script_detect, perf_script_import, sample_perf_script },
		{ igprof_detect, igprof_import, sample_igprof },
		{ perf_script_detect, perf_script_import, sample_perf_lines },
		{ perf_script_detect, perf_script_import, sample_perf_chains },
	};
	const struct CMUnitTest tests[] = {
		{ "folded", test_text, .initial_state = &formats[0] },
		{ "callgrind", test_text, .initial_state = &formats[1] },
		{ "perf script", test_text, .initial_state = &formats[2] },
		{ "igprof", test_text, .initial_state = &formats[3] },
		{ "perf script without chains", test_text, .initial_state = &formats[4] },
		{ "perf script without headings", test_text, .initial_state = &formats[5] },
		cmocka_unit_test(test_pprof),
		cmocka_unit_test(test_gperftools),
		cmocka_unit_test(test_random_gperftools),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
