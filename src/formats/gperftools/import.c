/*
 * Reads the CPU profiles of gperftools' libprofiler. A file is made of words as wide as the
 * program's pointers: a header, then for each stack a count, a depth and the addresses from the
 * leaf up, then the record 0, 1, 0. The process's mappings follow as text.
 */
#include "formats/gperftools/sites.h"
#include "formats/importers.h"
#include "unwind/cursor.h"

#define HEADER_WORDS 3 /* that follow the first two: the version, the period and padding */
#define MAX_HEADER_WORDS 255
#define NS_PER_MICROSECOND 1000

struct reader {
	struct import import;
	const uint8_t *start;
	size_t word_size;
	int64_t period_ns;
	struct table sites; /* of struct gperftools_site */
};

struct record {
	uint64_t count;
	struct cursor addresses;
};

static void reader_deinit(struct reader *reader)
{
	import_deinit(&reader->import);
	table_deinit(&reader->sites);
}

static uint64_t read_word(struct cursor *cursor, size_t size)
{
	return size == sizeof(uint64_t) ? cursor_u64(cursor) : cursor_u32(cursor);
}

static struct cursor cursor_of(GBytes *content)
{
	return cursor_over(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

/* Returns 0 if there is no header. */
static size_t find_word_size(GBytes *content)
{
	for (size_t size = sizeof(uint32_t); size <= sizeof(uint64_t); size *= 2) {
		struct cursor cursor = cursor_of(content);
		uint64_t count = read_word(&cursor, size), words = read_word(&cursor, size);
		if (!count && words >= HEADER_WORDS && words <= MAX_HEADER_WORDS &&
		    !read_word(&cursor, size) && !cursor.failed)
			return size;
	}
	return 0;
}

bool gperftools_detect(GBytes *content)
{
	return find_word_size(content);
}

/* False at the trailer, and with `rest->failed` where the file ends without one. */
static bool next_record(struct reader *reader, struct cursor *rest, struct record *record)
{
	reader->import.position = rest->at - reader->start;
	record->count = read_word(rest, reader->word_size);
	uint64_t depth = read_word(rest, reader->word_size);
	record->addresses = cursor_take(rest, MIN(depth, UINT32_MAX) * reader->word_size);
	struct cursor first = record->addresses;
	bool is_trailer = !record->count && depth == 1 && !read_word(&first, reader->word_size);
	return !rest->failed && !is_trailer;
}

/* The header has the form of a record. */
static bool read_header(struct reader *reader, struct cursor *rest)
{
	struct import *import = &reader->import;
	struct record header;
	if (!reader->word_size || !next_record(reader, rest, &header))
		return import_fail(import, "the header is damaged or cut short");
	read_word(&header.addresses, reader->word_size);
	uint64_t period = read_word(&header.addresses, reader->word_size);
	if (!period || period > UINT32_MAX)
		return import_fail(import, "the header's sampling period is 0 or over an hour");
	reader->period_ns = (int64_t)period * NS_PER_MICROSECOND;
	g_autofree char *frequency = g_strdup_printf("%.0f", G_USEC_PER_SEC / (double)period);
	import_setting(import, "frequency", frequency);
	import_metric(import, (struct metric){ .name = "cpu", .unit = "ns", .sampled = 1 });
	import_metric(import,
		      (struct metric){ .name = "samples", .unit = "samples", .sampled = 1 });
	return true;
}

/* Lists the record's sites from the leaf up. */
static void intern_sites(struct reader *reader, struct cursor addresses, GArray *ids)
{
	g_array_set_size(ids, 0);
	uint64_t leaf = 0;
	for (size_t depth = 0; cursor_left(&addresses); depth++) {
		struct gperftools_site site = { read_word(&addresses, reader->word_size),
						.is_return = depth > 0 };
		/* The leaf comes from the signal's context, and the unwinder may find it again. */
		if (!site.address || (depth == 1 && site.address == leaf))
			continue;
		leaf = depth ? leaf : site.address;
		uint32_t id = table_intern(&reader->sites, &site);
		g_array_append_val(ids, id);
	}
}

static const struct gperftools_site *site_at(const struct reader *reader, const GArray *ids,
					     size_t depth)
{
	return table_row(&reader->sites, g_array_index(ids, uint32_t, depth));
}

static bool reaches_entry(const struct reader *reader, const GArray *ids)
{
	const struct profile *profile = reader->import.profile;
	for (size_t depth = ids->len; depth--;) {
		const struct function *function =
			profile_function_at(profile, site_at(reader, ids, depth)->location);
		bool outermost = depth + 1 == ids->len;
		/* Without its debug file, the C library has no name for the start of a thread. */
		bool starts_thread =
			outermost && depth && function->is_nameless &&
			g_str_has_prefix(profile_image(profile, function->image)->name, "libc.so");
		if (starts_thread || import_is_entry(span_of(function->name), outermost))
			return true;
	}
	return false;
}

static uint32_t build_stack(struct reader *reader, const GArray *ids)
{
	struct profile *profile = reader->import.profile;
	if (!ids->len)
		return import_unknown_stack(&reader->import);
	uint32_t stack = reaches_entry(reader, ids) ? 0 : profile_cut_root(profile, CUT_UNKNOWN);
	for (size_t depth = ids->len; depth--;)
		stack = profile_push(profile, stack, site_at(reader, ids, depth)->location);
	return stack;
}

static bool add_samples(struct reader *reader, struct cursor rest, GArray *ids)
{
	for (struct record record; next_record(reader, &rest, &record);) {
		int64_t cpu;
		if (__builtin_mul_overflow(record.count, reader->period_ns, &cpu))
			return import_fail_overflow(&reader->import, 1);
		intern_sites(reader, record.addresses, ids);
		struct sample sample = { .stack = build_stack(reader, ids) };
		if (!import_sample(&reader->import, &sample,
				   (int64_t[]){ cpu, (int64_t)record.count }))
			return false;
	}
	return true;
}

struct profile *gperftools_import(GBytes *content, const char *name, GError **error)
{
	struct cursor rest = cursor_of(content);
	SCOPED(reader)
	reader = {
		.import = import_begin(content, name, "gperftools", error),
		.start = rest.at,
		.word_size = find_word_size(content),
	};
	struct import *import = &reader.import;
	import->place = "byte";
	table_init(&reader.sites, sizeof(struct gperftools_site),
		   offsetof(struct gperftools_site, location));
	if (!read_header(&reader, &rest))
		return NULL;

	struct cursor records = rest;
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	for (struct record record; next_record(&reader, &rest, &record);) {
		if (!import_check_depth(import, cursor_left(&record.addresses) / reader.word_size))
			return NULL;
		intern_sites(&reader, record.addresses, ids);
	}
	struct span maps = { (const char *)rest.at, (const char *)rest.end };
	if (!gperftools_sites_name(import, &reader.sites, maps) ||
	    !add_samples(&reader, records, ids))
		return NULL;
	import->profile->incomplete = rest.failed;
	if (rest.failed)
		profile_warn(import->profile,
			     "%s is cut short, so it lacks samples and all names; libprofiler "
			     "writes those when the program exits or calls ProfilerStop",
			     name);
	return import_finish(import);
}
