/* Targets for the profile file, the foreign formats and their compression. */
#include <bzlib.h>
#include <lzma.h>
#include <string.h>
#include <zstd.h>

#include "../unit/foreign_samples.h"
#include "../unit/python_properties.h"
#include "../unit/random_profile.h"
#include "commands.h"
#include "fleet/sums.h"
#include "formats/earlier_export.h"
#include "formats/export.h"
#include "formats/importers.h"
#include "formats/lookalikes.h"
#include "formats/unpack.h"
#include "profile/chunk.h"
#include "profile/column.h"
#include "profile/reader.h"
#include "profile/waits.h"
#include "query/query.h"
#include "targets.h"

/* In a plain chunk's type. */
#define SPOILS_CHECKSUM 0x80
#define IS_SKIPPABLE 0x40

typedef struct profile *reader_function(GBytes *content, const char *name, GError **error);

static bool check_reader(reader_function *read, GBytes *content)
{
	g_autoptr(GError) error = NULL;
	AUTO(profile) profile = read(content, "input", &error);
	g_assert_true(!profile != !error);
	if (!profile)
		return false;
	check_profile(profile);
	if (profile_count(profile, PROFILE_INTERPRETERS) > 1) {
		python_check_fold(profile);
		check_profile(profile);
	}
	AUTO(query) query = commands_are_due(content) ? query_new(profile, NULL, NULL, NULL) : NULL;
	if (query)
		sums_free(sums_new(profile, SUMS_BY_MINUTE, (char *[]){ NULL }, 0));
	return true;
}

/*
 * No mutation would survive the checksums and zstd, so the input is a file in the clear: for each
 * chunk, a byte of type, a varint of size and the payload.
 */
static GBytes *file_from_plain(GBytes *plain)
{
	GByteArray *file = g_byte_array_new();
	chunk_put_file_header(file);
	struct cursor cursor = cursor_over(g_bytes_get_data(plain, NULL), g_bytes_get_size(plain));
	while (cursor_left(&cursor)) {
		uint8_t type = cursor_u8(&cursor);
		uint64_t size = cursor_uleb(&cursor);
		size = MIN(size, cursor_left(&cursor));
		g_autoptr(GByteArray) payload = g_byte_array_new();
		g_byte_array_append(payload, cursor_bytes(&cursor, size), size);
		g_autoptr(GBytes) compressed = chunk_compress(payload);
		size_t start = file->len;
		chunk_put(file, type & ~(SPOILS_CHECKSUM | IS_SKIPPABLE),
			  type & IS_SKIPPABLE ? CHUNK_SKIPPABLE : 0, compressed);
		if (type & SPOILS_CHECKSUM)
			file->data[start + size % (file->len - start)] ^= 1;
	}
	return g_byte_array_free_to_bytes(file);
}

static GByteArray *plain_from_profile(struct profile *profile)
{
	g_autoptr(GBytes) file = export_as(profile, "tally");
	struct cursor cursor = cursor_over(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
	cursor_bytes(&cursor, FILE_HEADER_SIZE);
	GByteArray *plain = g_byte_array_new();
	for (struct chunk chunk; chunk_next(&cursor, &chunk) == CHUNK_GOOD;) {
		g_autoptr(GBytes) payload = chunk_decompress(chunk.content, chunk.size);
		size_t size = payload ? g_bytes_get_size(payload) : 0;
		column_put_varint(plain, chunk.type);
		column_put_varint(plain, size);
		if (size)
			g_byte_array_append(plain, g_bytes_get_data(payload, NULL), size);
	}
	return plain;
}

static bool run_profile(GBytes *input)
{
	g_autoptr(GBytes) file = file_from_plain(input);
	bool is_read = check_reader(profile_read, file);
	if (is_read)
		commands_run(file);
	return is_read;
}

static struct profile *import_sample_text(reader_function *read, const char *text)
{
	g_autoptr(GBytes) content = g_bytes_new_static(text, strlen(text));
	return read(content, "seed", NULL);
}

/* With these names a profile gets the summary of a heap. */
static void name_heap_metrics(struct profile *profile)
{
	static const char *const names[RANDOM_METRICS] = { "alloc-bytes", "largest-bytes",
							   "live-bytes", "peak-bytes" };
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		struct metric *metric = table_row(&profile->tables[PROFILE_METRICS], id);
		metric->name = profile_string(profile, names[id - 1]);
	}
	table_drop_index(&profile->tables[PROFILE_METRICS]);
}

/* With these it gets the summary of waits, and its locks have holders. */
static void add_waits(struct profile *profile)
{
	static const char *const names[] = { "cpu", "wait", "blocked", "runnable",
					     WAIT_CAUSED_METRIC };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		profile_add_metric(profile, (struct metric){ names[i], "ns", .sampled = 1 });
	((struct run *)profile_change(profile, PROFILE_RUNS, 1))->traits |= RUN_SAMPLES_EVENTS;
	g_autofree char *waiter = g_strdup_printf("%u", profile_thread(profile, 1)->tid);
	uint32_t labels =
		profile_add_label(profile, (struct label){ WAIT_KIND_LABEL, .value = "lock" });
	labels = profile_add_label(profile,
				   (struct label){ WAIT_FUTEX_LABEL, "0x10", .next = labels });
	labels = profile_add_label(profile,
				   (struct label){ WAIT_WAITER_LABEL, waiter, .next = labels });
	int64_t values[RANDOM_METRICS + G_N_ELEMENTS(names)] = {
		[RANDOM_METRICS] = 1000, 3000, 2000, 1000, 2000
	};
	for (int64_t time = 10; time < 50; time += 10)
		samples_add(profile,
			    &(struct sample){ time, .stack = 1, .thread = 1, .labels = labels },
			    values);
}

static void add_profile_seeds(GPtrArray *seeds)
{
	for (uint32_t seed = 0; seed < 4; seed++) {
		SCOPED(random_profile) made;
		random_profile_init(&made, seed);
		if (seed >= 2)
			random_profile_add_interpreter(&made);
		random_profile_grow(&made, 6);
		if (seed % 2)
			name_heap_metrics(made.profile);
		else if (!seed)
			add_waits(made.profile);
		seeds_add_array(seeds, plain_from_profile(made.profile));
	}
	AUTO(profile) with_arcs = import_sample_text(callgrind_import, sample_callgrind);
	seeds_add_array(seeds, plain_from_profile(with_arcs));
}

const struct fuzz_target fuzz_profile = { "profile", run_profile, add_profile_seeds };

static bool run_importer(bool (*detect)(GBytes *content), reader_function *read, GBytes *input)
{
	bool is_detected = detect(input);
	bool is_read = check_reader(read, input) && is_detected;
	if (is_read && commands_are_due(input))
		commands_run(input);
	return is_read;
}

static bool run_folded(GBytes *input)
{
	return run_importer(folded_detect, folded_import, input);
}

static void add_folded_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, sample_folded);
	seeds_add_text(seeds, "main;parse 12.5\nmain 2.5e-1\n");
}

const struct fuzz_target fuzz_folded = { "folded", run_folded, add_folded_seeds };

static bool run_perf_script(GBytes *input)
{
	return run_importer(perf_script_detect, perf_script_import, input);
}

static void add_perf_script_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, sample_perf_script);
	seeds_add_text(seeds, sample_perf_lines);
	seeds_add_text(seeds, sample_perf_chains);
	seeds_add_text(seeds, "#1 a 41 cycles:\n401193 parse (/bin/app)\n");
}

const struct fuzz_target fuzz_perf_script = { "perf_script", run_perf_script,
					      add_perf_script_seeds };

static bool run_pprof(GBytes *input)
{
	return run_importer(pprof_detect, pprof_import, input);
}

static GBytes *make_packed_pprof(void)
{
	AUTO(profile) profile = import_sample_text(perf_script_import, sample_perf_script);
	return export_as(profile, "pprof");
}

static void add_pprof_seeds(GPtrArray *seeds)
{
	g_autoptr(GBytes) packed = make_packed_pprof();
	g_ptr_array_add(seeds, unpack(packed, "seed", SIZE_MAX, &(bool){ false }, NULL));
}

const struct fuzz_target fuzz_pprof = { "pprof", run_pprof, add_pprof_seeds };

static bool run_callgrind(GBytes *input)
{
	check_reader(callgrind_import_verbatim, input);
	return run_importer(callgrind_detect, callgrind_import, input);
}

static void add_callgrind_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, sample_callgrind);
	seeds_add_text(seeds, "events: T\nfi=a\nfn=f\ncfn=g\nrcalls=1 2\n1-2 3\nfi=b\nfn=g\n1 3\n");
}

const struct fuzz_target fuzz_callgrind = { "callgrind", run_callgrind, add_callgrind_seeds };

static bool run_igprof(GBytes *input)
{
	return run_importer(igprof_detect, igprof_import, input);
}

static void add_igprof_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, sample_igprof);
}

const struct fuzz_target fuzz_igprof = { "igprof", run_igprof, add_igprof_seeds };

static bool run_gperftools(GBytes *input)
{
	return run_importer(gperftools_detect, gperftools_import, input);
}

static void add_gperftools_seeds(GPtrArray *seeds)
{
	g_ptr_array_add(seeds, g_string_free_to_bytes(sample_gperftools()));
}

const struct fuzz_target fuzz_gperftools = { "gperftools", run_gperftools, add_gperftools_seeds };

/* The outer layers of a file: its compression, and the framing of a profile. */
static bool run_unpack(GBytes *input)
{
	for (const struct exporter *exporter = exporters; exporter->format; exporter++)
		earlier_export_matches(input, exporter->format);
	g_autoptr(GError) error = NULL;
	bool is_cut_short;
	g_autoptr(GBytes) content = unpack(input, "input", UNPACK_FREE_SIZE, &is_cut_short, &error);
	g_assert_true(!content != !error);
	if (!content || !g_bytes_get_size(content) || lookalike_explain(content))
		return false;
	return profile_has_magic(content) ? check_reader(profile_read, content)
					  : content != input && !is_cut_short;
}

static void add_unpack_seeds(GPtrArray *seeds)
{
	g_ptr_array_add(seeds, make_packed_pprof());
	char packed[1024];
	unsigned size = sizeof(packed);
	BZ2_bzBuffToBuffCompress(packed, &size, (char *)sample_folded, strlen(sample_folded), 1, 0,
				 0);
	g_ptr_array_add(seeds, g_bytes_new(packed, size));
	size_t length =
		ZSTD_compress(packed, sizeof(packed), sample_folded, strlen(sample_folded), 1);
	g_ptr_array_add(seeds, g_bytes_new(packed, length));
	length = 0;
	g_assert_true(lzma_easy_buffer_encode(0, LZMA_CHECK_NONE, NULL,
					      (const uint8_t *)sample_folded, strlen(sample_folded),
					      (uint8_t *)packed, &length,
					      sizeof(packed)) == LZMA_OK);
	g_ptr_array_add(seeds, g_bytes_new(packed, length));
	AUTO(profile) profile = import_sample_text(folded_import, sample_folded);
	g_ptr_array_add(seeds, export_as(profile, "tally"));
}

const struct fuzz_target fuzz_unpack = { "unpack", run_unpack, add_unpack_seeds };
