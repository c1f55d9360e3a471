/*
 * Writes the profiles of simulated hosts: make_fleet RECORDING HOSTS MINUTES SAMPLES
 *
 * Each hostN.tally holds one run for each minute. A run has SAMPLES samples, drawn at random from a
 * real recording, so hosts share their hot stacks and differ in the rare ones.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/load.h"
#include "profile/schema.h"
#include "profile/writer.h"
#include "query/scan.h"

#define FREQUENCY 49
#define FIRST_SECOND INT64_C(1772366400) /* 2026-03-01 12:00, in UTC */
#define NS_PER_SECOND INT64_C(1000000000)

struct host {
	struct profile *profile;
	const struct profile *recording;
	uint32_t *new_ids[PROFILE_TABLE_COUNT];
};

static int32_t minutes, samples_per_minute;
static GArray *pool; /* of struct sample */
static GRand *random_source;

/* With all that the row refers to. */
static uint32_t copy_row(struct host *host, enum profile_table table, uint32_t id)
{
	if (!id || host->new_ids[table][id])
		return host->new_ids[table][id];
	const struct table *rows = &host->recording->tables[table];
	struct any_row row;
	memcpy(&row, table_row(rows, id), rows->row_size);
	for (size_t i = 0; i < schemas[table].field_count; i++) {
		const struct field *field = &schemas[table].fields[i];
		if (field->type == FIELD_REFERENCE)
			field_set_number(field, &row,
					 copy_row(host, field->bound, field_number(field, &row)));
	}
	return host->new_ids[table][id] = profile_add(host->profile, table, &row);
}

static void forget_rows(struct host *host, enum profile_table table)
{
	g_free(host->new_ids[table]);
	host->new_ids[table] = g_new0(uint32_t, profile_count(host->recording, table));
}

static void add_minute(struct host *host, const char *name, int64_t minute)
{
	g_autofree char *id = g_uuid_string_random();
	struct run run = *profile_run(host->recording, 1);
	run.id = id;
	run.host = name;
	run.start_ns = (FIRST_SECOND + 60 * minute) * NS_PER_SECOND;
	run.duration = G_TIME_SPAN_MINUTE;
	host->new_ids[PROFILE_RUNS][1] = profile_add_run(host->profile, run);
	forget_rows(host, PROFILE_PROCESSES);
	forget_rows(host, PROFILE_THREADS);
	for (int64_t i = 0; i < samples_per_minute; i++) {
		const struct sample *drawn =
			&g_array_index(pool, struct sample,
				       g_rand_int_range(random_source, 0, (int32_t)pool->len));
		struct sample sample = { i * G_TIME_SPAN_MINUTE / samples_per_minute,
					 copy_row(host, PROFILE_STACKS, drawn->stack),
					 .thread = copy_row(host, PROFILE_THREADS, drawn->thread) };
		samples_add(host->profile, &sample, (int64_t[]){ NS_PER_SECOND / FREQUENCY, 1 });
	}
}

static bool write_profile(struct profile *profile, const char *name, GError **error)
{
	g_autofree char *path = g_strconcat(name, ".tally", NULL);
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (fd < 0)
		return error_set(error, errno, "cannot write %s: %s", path, g_strerror(errno));
	AUTO(profile_writer) writer = profile_writer_new(profile, fd, path);
	bool is_written = profile_writer_finish(writer, error);
	close(fd);
	return is_written;
}

static bool write_host(const struct profile *recording, int32_t number, GError **error)
{
	AUTO(profile) profile = profile_new();
	profile_add_metric(profile, (struct metric){ "cpu", "ns", METRIC_SUM, true });
	profile_add_metric(profile, (struct metric){ "samples", "samples", METRIC_SUM, true });
	struct host host = { profile, .recording = recording };
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		forget_rows(&host, table);
	g_autofree char *name = g_strdup_printf("host%d", number);
	for (int32_t minute = 0; minute < minutes; minute++)
		add_minute(&host, name, minute);
	for (size_t table = 0; table < PROFILE_TABLE_COUNT; table++)
		g_free(host.new_ids[table]);
	return write_profile(profile, name, error);
}

static bool write_hosts(const char *path, int32_t count, GError **error)
{
	AUTO(profile) recording = load_file(path, error);
	AUTO(query) query = recording ? query_new(recording, NULL, NULL, error) : NULL;
	if (!query)
		return false;
	AUTO(query_scan) scan = query_scan_new(query);
	for (struct sample sample; query_scan_sample(scan, &sample);)
		g_array_append_val(pool, sample);
	if (!pool->len)
		return error_set(error, 0, "%s has no samples", path);
	for (int32_t number = 0; number < count; number++) {
		if (!write_host(recording, number, error))
			return false;
	}
	return true;
}

/* 0 unless it is a count. */
static int32_t parse_count(const char *text)
{
	gint64 count = 0;
	g_ascii_string_to_signed(text, 10, 1, INT32_MAX, &count, NULL);
	return (int32_t)count;
}

int main(int argc, char **argv)
{
	if (argc != 5 || !parse_count(argv[2]) || !parse_count(argv[3]) || !parse_count(argv[4])) {
		fputs("Usage: make_fleet RECORDING HOSTS MINUTES SAMPLES\n", stderr);
		return EXIT_FAILURE;
	}
	minutes = parse_count(argv[3]);
	samples_per_minute = parse_count(argv[4]);
	pool = g_array_new(false, false, sizeof(struct sample));
	random_source = g_rand_new_with_seed(1);
	g_autoptr(GError) error = NULL;
	if (write_hosts(argv[1], parse_count(argv[2]), &error))
		return EXIT_SUCCESS;
	fprintf(stderr, "%s\n", error->message);
	return EXIT_FAILURE;
}
