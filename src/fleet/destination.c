#include "fleet/destination.h"

#include <sys/stat.h>

#include "fleet/clickhouse_push.h"
#include "fleet/clickhouse_tables.h"
#include "fleet/pyroscope.h"
#include "fleet/split.h"
#include "fleet/survey.h"
#include "formats/folder.h"
#include "profile/gaps.h"
#include "profile/secrets.h"
#include "query/estimate.h"
#include "query/interpreters.h"

#define FIRST_DELAY (500 * G_TIME_SPAN_MILLISECOND)
#define MAX_DOUBLINGS 16

struct destination {
	struct address *address;
	const int *cancelled;
	struct http *http; /* NULL until it is needed */
	size_t server;
	int64_t retry_after;
	struct clickhouse clickhouse;
	struct pyroscope pyroscope;
};

struct destination *destination_new(const char *url, const int *cancelled, GError **error)
{
	struct address *address = address_parse(url, ADDRESS_TO_PUSH, error);
	if (!address)
		return NULL;
	struct destination *destination = g_new(struct destination, 1);
	*destination = (struct destination){
		.address = address,
		.cancelled = cancelled,
		/* A fleet with one URL spreads over its servers. */
		.server = g_random_int(),
		.clickhouse = { .address = address },
		.pyroscope = { address, .accepted = g_hash_table_new_full(
						g_int64_hash, g_int64_equal, g_free, NULL) },
	};
	return destination;
}

void destination_hang_up(struct destination *destination)
{
	g_clear_pointer(&destination->http, http_free);
	/* Tables and clusters may change before the next push. */
	destination->clickhouse.local_suffix = NULL;
}

void destination_free(struct destination *destination)
{
	destination_hang_up(destination);
	g_hash_table_unref(destination->pyroscope.accepted);
	address_free(destination->address);
	g_free(destination);
}

const char *destination_name(const struct destination *destination)
{
	return destination->address->name;
}

static int64_t time_of_change(const char *path)
{
	struct stat status;
	return g_str_equal(path, "-") || stat(path, &status)
		       ? g_get_real_time()
		       : MIN(status.st_mtime, INT64_MAX / G_TIME_SPAN_SECOND) * G_TIME_SPAN_SECOND;
}

static bool check_source(const struct profile *profile, GError **error)
{
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		if (profile_find_setting(profile, id, SURVEY_HOSTS_SETTING))
			return error_set(
				error, FAILURE_OF_FILE,
				"it is a sum that was read from a store, and would be counted twice; push the hosts' own files");
	}
	return true;
}

/* Pyroscope has room for no more than their kinds, and cannot replace a part by the whole. */
static void warn_of_gaps(struct profile *profile, const char *path)
{
	g_autoptr(GArray) gaps = gaps_list(profile);
	g_autoptr(GArray) sentences = gaps_describe(profile, gaps);
	bool is_part = false;
	for (size_t i = 0; i < sentences->len; i++) {
		const struct gap_sentence *sentence = gap_sentences_at(sentences, i);
		profile_warn(profile, "%s: %s", path, sentence->text);
		is_part |= sentence->kind == GAP_FILTERED;
	}
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		is_part |= !(profile_run(profile, id)->flags & RUN_FINISHED);
	if (is_part)
		profile_warn(
			profile,
			"%s is a part of a run, and Pyroscope adds it to any other copy of that run that it gets",
			path);
}

static bool prepare(struct profile *profile, const char *path, bool is_for_clickhouse,
		    GError **error)
{
	AUTO(query) query = query_new(profile, NULL, NULL, error);
	if (!query)
		return false;
	if (is_for_clickhouse)
		return check_source(profile, error) && split_joined_runs(profile, error);
	warn_of_gaps(profile, path);
	estimate_stacks(query, ESTIMATE_ALL_METRICS);
	return true;
}

struct parcel *parcel_new(const struct destination *destination, const char *path,
			  const struct parcel_options *options, GError **error)
{
	AUTO(profile) profile = folder_load_file(path, error);
	if (!profile)
		return NULL;
	if (options->with_arguments)
		profile_mask_secrets(profile);
	else
		profile_hide_arguments(profile);
	/* A store keeps no addresses, which alone tell the interpreter's frames from others. */
	interpreters_fold(profile);
	bool is_for_clickhouse = destination->address->kind == ADDRESS_CLICKHOUSE;
	if (!prepare(profile, path, is_for_clickhouse, error)) {
		g_prefix_error(error, "cannot push %s: ", path);
		return NULL;
	}
	struct parcel *parcel = g_new0(struct parcel, 1);
	parcel->sums = sums_new(profile, is_for_clickhouse ? SUMS_BY_MINUTE : SUMS_BY_STACK,
				options->labels, time_of_change(path));
	parcel->profile = g_steal_pointer(&profile);
	return parcel;
}

void parcel_free(struct parcel *parcel)
{
	sums_free(parcel->sums);
	profile_free(parcel->profile);
	g_free(parcel);
}

static bool open_connection(struct destination *destination, GError **error)
{
	destination->retry_after = 0;
	if (!destination->http)
		destination->http = http_new(destination->address, destination->cancelled, error);
	if (destination->http)
		http_use_server(destination->http, destination->server);
	destination->clickhouse.http = destination->pyroscope.http = destination->http;
	return destination->http;
}

static bool conclude(struct destination *destination, bool has_succeeded)
{
	if (!has_succeeded && destination->http) {
		destination->retry_after = http_retry_after(destination->http);
		destination->server++;
		destination_hang_up(destination);
	}
	return has_succeeded;
}

bool destination_send(struct destination *destination, struct parcel *parcel, GError **error)
{
	if (!open_connection(destination, error))
		return false;
	return conclude(destination, destination->address->kind == ADDRESS_CLICKHOUSE
					     ? clickhouse_push(&destination->clickhouse,
							       parcel->sums, &parcel->sent, error)
					     : pyroscope_push(&destination->pyroscope, parcel->sums,
							      &parcel->sent, error));
}

bool destination_create_tables(struct destination *destination, GError **error)
{
	if (destination->address->kind != ADDRESS_CLICKHOUSE)
		return error_set(error, FAILURE_OF_SETUP, "only ClickHouse has tables");
	return open_connection(destination, error) &&
	       conclude(destination, clickhouse_create_tables(&destination->clickhouse, error));
}

int64_t destination_back_off(const struct destination *destination, unsigned failures,
			     int64_t longest)
{
	int64_t delay = MIN(FIRST_DELAY << MIN(failures - 1, MAX_DOUBLINGS), longest);
	/* Hosts that lost the store together must not come back together. */
	delay = (int64_t)((double)delay * g_random_double_range(0.5, 1));
	return CLAMP(destination->retry_after, delay, longest);
}
