/* Targets for a fleet's store: its URL, and the replies from which a profile is put together. */
#include <string.h>

#include "../unit/foreign_samples.h"
#include "../unit/random_profile.h"
#include "commands.h"
#include "fleet/assembly.h"
#include "fleet/fetch.h"
#include "fleet/http.h"
#include "fleet/row_binary.h"
#include "fleet/scope.h"
#include "fleet/sums.h"
#include "formats/importers.h"
#include "targets.h"

#define TABLE_COUNT 5
#define MAX_SAMPLES_PER_ROW 100
#define REFUSAL 0xff
#define SOME_TIME INT64_C(1700000000000000)

static bool run_url(GBytes *input)
{
	g_autofree char *url = fuzz_text(input);
	g_autoptr(GError) error = NULL;
	AUTO(address) to_push = address_parse(url, ADDRESS_TO_PUSH, NULL);
	AUTO(address) address = address_parse(url, ADDRESS_TO_READ, &error);
	g_assert_true(!address != !error);
	if (!address)
		return to_push;
	/* These go into SQL unquoted. */
	g_assert_null(strpbrk(address->database, "`'\\ $"));
	g_assert_null(strpbrk(address->cluster ?: "", "`'\\ $"));
	SCOPED(scope) scope = { 0 };
	g_ptr_array_add(address->labels, NULL);
	return scope_set_labels(&scope, (char **)address->labels->pdata, NULL);
}

static void add_url_seeds(GPtrArray *seeds)
{
	seeds_add_text(seeds, "clickhouse+http://a:1,[::1]/proxy/db?cluster=c&timeout=5s");
	seeds_add_text(seeds,
		       "clickhouse+https://a?label=host%3Dweb*&label=a!=b&since=1h&ca-file=f");
	seeds_add_text(seeds, "pyroscope+http://a/ingest?tenant=t&max-age=2h");
}

const struct fuzz_target fuzz_url = { "url", run_url, add_url_seeds };

/* For each request in turn: a varint of size, and the reply. */
static struct cursor replies;

/* The linker puts this in the place of http_post(), so nothing is ever sent. */
GBytes *post_to_input(struct http *http, const struct http_request *request,
		      GError **error) __asm__("__wrap_http_post");

GBytes *post_to_input(struct http *http, const struct http_request *request, GError **error)
{
	uint64_t size = cursor_uleb(&replies);
	size = MIN(size, cursor_left(&replies));
	const uint8_t *reply = cursor_bytes(&replies, size);
	if (!size || *reply != REFUSAL)
		return g_bytes_new(reply, size);
	g_autoptr(GString) text = g_string_new_len((const char *)reply + 1, (gssize)size - 1);
	enum failure failure = request->explain(500, text, FAILURE_PASSING);
	error_set(error, failure, "%s", text->str);
	return NULL;
}

void take_sum(struct assembly *assembly, struct cursor *row) __asm__("__real_assembly_take_sum");
void take_small_sum(struct assembly *assembly,
		    struct cursor *row) __asm__("__wrap_assembly_take_sum");

/* A row's last number becomes so many samples, and millions would take nearly all of the time. */
void take_small_sum(struct assembly *assembly, struct cursor *row)
{
	int64_t numbers[PROFILE_MAX_METRICS + 2] = { 0 };
	size_t count = assembly->metric_count + 2;
	for (size_t i = 0; i < count; i++)
		numbers[i] = (int64_t)cursor_u64(row);
	numbers[count - 1] %= MAX_SAMPLES_PER_ROW;
	struct cursor small = cursor_over(numbers, count * sizeof(*numbers));
	take_sum(assembly, &small);
}

static bool run_store(GBytes *input)
{
	replies = cursor_over(g_bytes_get_data(input, NULL), g_bytes_get_size(input));
	g_autoptr(GError) error = NULL;
	AUTO(profile)
	profile = fetch_profile("clickhouse+http://127.0.0.1", (struct load_span){ 0 }, NULL, NULL,
				&error);
	g_assert_true(!profile != !error);
	if (profile)
		check_profile(profile);
	if (profile && profile_count(profile, PROFILE_METRICS) > 1 && commands_are_due(input)) {
		g_autoptr(GBytes) file = export_as(profile, "tally");
		commands_run(file);
	}
	return profile;
}

/* Empties `rows`. */
static void put_reply(GByteArray *out, size_t count, GByteArray *rows)
{
	g_autoptr(GByteArray) head = g_byte_array_new();
	row_put_length(head, count);
	row_put_length(out, head->len + rows->len);
	g_byte_array_append(out, head->data, head->len);
	g_byte_array_append(out, rows->data, rows->len);
	g_byte_array_set_size(rows, 0);
}

static void put_numbers(GByteArray *row, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		row_put_u64(row, numbers[i]);
}

/* The answers to what src/fleet/survey.c asks, after the count of the tables. */
static void put_survey(GByteArray *out, struct profile *profile)
{
	g_autoptr(GByteArray) row = g_byte_array_new();
	put_numbers(row, (uint64_t[]){ TABLE_COUNT, 0, 1 }, 3);
	row_put_text(row, "");
	put_reply(out, 1, row);
	row_put_u32(row, SOME_TIME / G_TIME_SPAN_SECOND);
	row_put_u64(row, SOME_TIME);
	put_reply(out, 1, row);

	const struct metric *metrics = profile_metric(profile, 1);
	size_t count = profile_count(profile, PROFILE_METRICS) - 1;
	put_numbers(row, (uint64_t[]){ 2, 1000, 3, 4 }, 4);
	row_put_u8(row, false);
	row_put_texts(row, &metrics->name, count, sizeof(*metrics));
	row_put_texts(row, &metrics->unit, count, sizeof(*metrics));
	row_put_u32s(row, &metrics->rule, count, sizeof(*metrics));
	row_put_u32s(row, &metrics->sampled, count, sizeof(*metrics));
	row_put_labels(row, profile,
		       profile_add_label(profile, (struct label){ "sample-bytes", .value = "9" }));
	row_put_texts(row, &(const char *){ "A note." }, 1, 0);
	put_reply(out, 1, row);

	row_put_u8(row, true);
	put_numbers(row, (uint64_t[]){ 2, SOME_TIME, SOME_TIME + 1000 }, 3);
	put_reply(out, 1, row);
	put_reply(out, 0, row);
	row_put_text(row, "host");
	row_put_u64(row, 2);
	row_put_texts(row, &(const char *){ "web" }, 1, 0);
	put_reply(out, 1, row);
}

static void put_gap_extent(GByteArray *row)
{
	put_numbers(row, (uint64_t[]){ 3, 2 }, 2);
	row_put_text(row, "web");
	put_numbers(row, (uint64_t[]){ SOME_TIME, 5000 }, 2);
}

/* The answers to what src/fleet/fetch_gaps.c asks. */
static void put_gaps(GByteArray *out)
{
	g_autoptr(GByteArray) row = g_byte_array_new();
	const char *texts[] = { "unrecorded_process", "app", "helper", "it is static" };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		row_put_text(row, texts[i]);
	put_numbers(row, (uint64_t[]){ 0, 7 }, 2);
	put_gap_extent(row);
	put_reply(out, 1, row);
	put_gap_extent(row);
	put_reply(out, 1, row);
}

static GByteArray *replies_for(struct profile *profile)
{
	GByteArray *out = g_byte_array_new();
	put_survey(out, profile);
	AUTO(sums) sums = sums_new(profile, SUMS_BY_MINUTE, (char *[]){ NULL }, SOME_TIME);
	g_autoptr(GByteArray) rows = g_byte_array_new();
	table_for_each(id, &sums->sums) {
		const struct sum *sum = sums_get(sums, id);
		row_put_u64(rows, sums_trace(sums, sum->trace)->hash);
		put_numbers(rows, (const uint64_t *)sum->values, sums->metric_count + 1);
	}
	put_reply(out, sums->sums.count - 1, rows);
	table_for_each(id, &sums->traces)
		trace_put(rows, sums_trace(sums, id), profile, &sums->hashes);
	put_reply(out, sums->traces.count - 1, rows);
	table_for_each(id, &profile->tables[PROFILE_LOCATIONS]) {
		row_put_u64(rows, sums->hashes.locations[id]);
		location_put(rows, profile, id);
	}
	put_reply(out, profile_count(profile, PROFILE_LOCATIONS) - 1, rows);
	put_gaps(out);
	return out;
}

static void add_store_seeds(GPtrArray *seeds)
{
	SCOPED(random_profile) made;
	random_profile_init(&made, 0);
	random_profile_grow(&made, 6);
	seeds_add_array(seeds, replies_for(made.profile));
	g_autoptr(GBytes) text = g_bytes_new_static(sample_callgrind, strlen(sample_callgrind));
	AUTO(profile) with_arcs = callgrind_import(text, "seed", NULL);
	seeds_add_array(seeds, replies_for(with_arcs));
}

const struct fuzz_target fuzz_store = { "store", run_store, add_store_seeds };
