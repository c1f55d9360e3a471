#include "fleet/clickhouse_push.h"

#include "fleet/clickhouse_tables.h"
#include "fleet/labels.h"
#include "fleet/row_binary.h"
#include "profile/series.h"

#define BATCH_SIZE (16 << 20)

struct push {
	const struct clickhouse *store;
	const struct sums *sums;
	uint64_t attempt;
	bool *is_due; /* by run */
	GByteArray *rows;
};

/* A stack or a location that the store may lack. */
struct offer {
	uint64_t hash;
	/* not in the key */
	uint32_t id;
	bool is_stored;
};

static bool flush_if_full(struct push *push, const char *table, GError **error)
{
	return push->rows->len < BATCH_SIZE ||
	       clickhouse_insert(push->store, table, push->rows, error);
}

static bool check_size(const struct sums *sums, GError **error)
{
	const struct profile *profile = sums->profile;
	g_autofree uint32_t *depths = g_new0(uint32_t, profile_count(profile, PROFILE_STACKS));
	table_for_each(id, &profile->tables[PROFILE_STACKS])
		depths[id] = depths[profile_stack(profile, id)->parent] + 1;
	uint64_t frames = 0;
	table_for_each(id, &sums->traces)
		frames += depths[sums_trace(sums, id)->stack];
	if (profile_find_metric(profile, CLICKHOUSE_COUNT_METRIC))
		return error_set(error, FAILURE_OF_FILE,
				 "it has a metric named " CLICKHOUSE_COUNT_METRIC
				 ", which is reserved");
	return frames <= CLICKHOUSE_MAX_FRAMES ||
	       error_set(
		       error, FAILURE_OF_FILE,
		       "its stacks have over %d million frames in all; shorten them with tally export --format tally --collapse-recursion",
		       CLICKHOUSE_MAX_FRAMES / 1000000);
}

/* Leaves due the runs that the store lacks in this state. */
static bool find_due_runs(struct push *push, size_t *count, GError **error)
{
	const struct sums *sums = push->sums;
	SCOPED(table) ids;
	table_init(&ids, sizeof(uint64_t), sizeof(uint64_t));
	table_for_each(id, &sums->profile->tables[PROFILE_RUNS])
		table_intern(&ids, &sums->runs[id].id);
	SCOPED(rows_reply) reply = { 0 };
	struct clickhouse_select select = {
		"profile, digest",
		"SELECT profile, digest FROM $.profiles FINAL WHERE profile IN wanted", &ids
	};
	if (!clickhouse_select(push->store, select, &reply, error))
		return false;
	SCOPED(table) stored;
	table_init(&stored, 2 * sizeof(uint64_t), 2 * sizeof(uint64_t));
	while (rows_reply_next(&reply)) {
		uint64_t id = cursor_u64(&reply.row);
		table_intern(&stored, (uint64_t[]){ id, cursor_u64(&reply.row) });
	}
	table_for_each(id, &sums->profile->tables[PROFILE_RUNS]) {
		const struct summed_run *run = &sums->runs[id];
		push->is_due[id] = !table_find(&stored, (uint64_t[]){ run->id, run->digest });
		*count += push->is_due[id];
	}
	return clickhouse_finish(push->store, &reply, error);
}

static bool mark_stored(struct push *push, const char *table, struct table *offers, GError **error)
{
	g_autofree char *sql = g_strdup_printf("SELECT hash FROM $.%s WHERE hash IN wanted", table);
	SCOPED(rows_reply) reply = { 0 };
	if (!clickhouse_select(push->store, (struct clickhouse_select){ "hash", sql, offers },
			       &reply, error))
		return false;
	while (rows_reply_next(&reply)) {
		uint64_t hash = cursor_u64(&reply.row);
		((struct offer *)table_row(offers, table_find(offers, &hash)))->is_stored = true;
	}
	return clickhouse_finish(push->store, &reply, error);
}

static void offer_locations(const struct sums *sums, const struct table *stacks,
			    struct table *locations)
{
	const struct profile *profile = sums->profile;
	g_autofree bool *is_seen = g_new0(bool, profile_count(profile, PROFILE_STACKS));
	table_for_each(id, stacks) {
		const struct offer *offer = table_row(stacks, id);
		for (uint32_t node = offer->is_stored ? 0 : sums_trace(sums, offer->id)->stack;
		     node && !is_seen[node]; node = profile_stack(profile, node)->parent) {
			uint32_t location = profile_stack(profile, node)->location;
			struct offer added = { sums->hashes.locations[location], .id = location };
			is_seen[node] = true;
			if (location)
				table_intern(locations, &added);
		}
	}
}

static void put_location(struct push *push, const struct offer *offer)
{
	row_put_u64(push->rows, offer->hash);
	location_put(push->rows, push->sums->profile, offer->id);
}

static void put_stack(struct push *push, const struct offer *offer)
{
	const struct sums *sums = push->sums;
	trace_put(push->rows, sums_trace(sums, offer->id), sums->profile, &sums->hashes);
}

static bool send_offers(struct push *push, const char *table, const struct table *offers,
			void (*put)(struct push *push, const struct offer *offer), GError **error)
{
	table_for_each(id, offers) {
		const struct offer *offer = table_row(offers, id);
		if (!offer->is_stored)
			put(push, offer);
		if (!flush_if_full(push, table, error))
			return false;
	}
	return clickhouse_insert(push->store, table, push->rows, error);
}

static bool send_stacks(struct push *push, GError **error)
{
	SCOPED(table) stacks;
	SCOPED(table) locations;
	table_init(&stacks, sizeof(struct offer), offsetof(struct offer, id));
	table_init(&locations, sizeof(struct offer), offsetof(struct offer, id));
	table_for_each(id, &push->sums->traces)
		table_append(&stacks,
			     &(struct offer){ sums_trace(push->sums, id)->hash, .id = id });
	if (!mark_stored(push, "stacks", &stacks, error))
		return false;
	offer_locations(push->sums, &stacks, &locations);
	return mark_stored(push, "locations", &locations, error) &&
	       send_offers(push, "locations", &locations, put_location, error) &&
	       send_offers(push, "stacks", &stacks, put_stack, error);
}

static void put_identity(struct push *push, uint32_t run)
{
	uint64_t id = push->sums->runs[run].id;
	row_put_u64(push->rows, id);
	row_put_u64(push->rows, hash_join(push->attempt, run));
}

static void put_times(GByteArray *out, int64_t in_minute, int64_t first, int64_t last)
{
	row_put_u32(out, in_minute / G_TIME_SPAN_MINUTE * 60);
	row_put_u64(out, first);
	row_put_u64(out, last);
}

/* Only the metrics that have a cost in the slice. */
static void put_costs(GByteArray *out, const struct sums *sums, const struct slice *slice)
{
	const char *names[PROFILE_MAX_METRICS + 1];
	size_t columns[PROFILE_MAX_METRICS + 1], count = 0;
	for (size_t column = 0; column <= sums->metric_count; column++) {
		columns[count] = column;
		names[count] = column < sums->metric_count
				       ? profile_metric(sums->profile, column + 1)->name
				       : CLICKHOUSE_COUNT_METRIC;
		count += sums_has_column(sums, slice, column);
	}
	row_put_texts(out, names, count, sizeof(*names));
	row_put_length(out, count);
	for (size_t i = 0; i < count; i++) {
		row_put_length(out, slice->end_sum - slice->first_sum);
		for (uint32_t id = slice->first_sum; id < slice->end_sum; id++)
			row_put_u64(out, sums_get(sums, id)->values[columns[i]]);
	}
}

static bool send_samples(struct push *push, GError **error)
{
	const struct sums *sums = push->sums;
	GByteArray *out = push->rows;
	table_for_each(number, &sums->slices) {
		const struct slice *slice = table_row(&sums->slices, number);
		if (!push->is_due[slice->run])
			continue;
		put_identity(push, slice->run);
		row_put_u32(out, number);
		put_times(out, slice->last, slice->first, slice->last);
		row_put_u32(out, slice->process_count);
		row_put_labels(out, sums->profile, slice->labels);
		row_put_length(out, slice->end_sum - slice->first_sum);
		for (uint32_t id = slice->first_sum; id < slice->end_sum; id++)
			row_put_u64(out, sums_trace(sums, sums_get(sums, id)->trace)->hash);
		put_costs(out, sums, slice);
		if (!flush_if_full(push, "samples", error))
			return false;
	}
	return clickhouse_insert(push->store, "samples", out, error);
}

static void put_metrics(GByteArray *out, const struct sums *sums)
{
	const struct metric *first = profile_metric(sums->profile, 1);
	row_put_texts(out, &first->name, sums->metric_count, sizeof(*first));
	row_put_texts(out, &first->unit, sums->metric_count, sizeof(*first));
	row_put_u32s(out, &first->rule, sums->metric_count, sizeof(*first));
	row_put_u32s(out, &first->sampled, sums->metric_count, sizeof(*first));
}

/* The latest value of each setting, as a set of labels. */
static uint32_t gather_settings(struct profile *profile, uint32_t run)
{
	uint32_t set = 0;
	for (uint32_t id = profile_count(profile, PROFILE_SETTINGS); --id;) {
		const struct setting *setting = profile_setting(profile, id);
		if (setting->run == run && !g_str_equal(setting->name, SERIES_SETTING) &&
		    !g_str_has_prefix(setting->name, SERIES_LABEL_PREFIX) &&
		    !profile_find_label(profile, set, setting->name))
			set = profile_add_label(
				profile, (struct label){ setting->name, setting->value, set, 0 });
	}
	return set;
}

static void put_notes(GByteArray *out, const struct profile *profile, uint32_t run)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new();
	table_for_each(id, &profile->tables[PROFILE_NOTES]) {
		if (profile_note(profile, id)->run == run)
			g_ptr_array_add(notes, (char *)profile_note(profile, id)->text);
	}
	row_put_texts(out, (const char **)notes->pdata, notes->len, sizeof(char *));
}

static bool send_profiles(struct push *push, GError **error)
{
	struct profile *profile = push->sums->profile;
	GByteArray *out = push->rows;
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		const struct summed_run *run = &push->sums->runs[id];
		const struct run *row = profile_run(profile, id);
		if (!push->is_due[id])
			continue;
		put_identity(push, id);
		row_put_u64(out, run->digest);
		put_times(out, run->first, run->first, run->last);
		row_put_text(out, row->command);
		row_put_labels(out, profile, run->labels);
		row_put_u64(out, row->lost_samples);
		row_put_u64(out, row->unsampled_ns);
		row_put_u8(out, profile->incomplete && profile->warnings->len);
		put_metrics(out, push->sums);
		row_put_labels(out, profile, gather_settings(profile, id));
		put_notes(out, profile, id);
	}
	return clickhouse_insert(push->store, "profiles", out, error);
}

static bool ensure_tables(struct clickhouse *store, GError **error)
{
	return store->local_suffix ||
	       (clickhouse_find_tables(store, error) &&
		(store->local_suffix || clickhouse_create_tables(store, error)));
}

bool clickhouse_push(struct clickhouse *store, const struct sums *sums, size_t *sent,
		     GError **error)
{
	g_autofree bool *is_due = g_new0(bool, profile_count(sums->profile, PROFILE_RUNS));
	g_autoptr(GByteArray) rows = g_byte_array_new();
	g_autofree char *unique = g_uuid_string_random();
	struct push push = { store, sums, hash_text(unique), is_due, rows };
	size_t count = 0;
	if (check_size(sums, error) && ensure_tables(store, error) &&
	    find_due_runs(&push, &count, error) &&
	    (!count || (send_stacks(&push, error) && send_samples(&push, error) &&
			send_profiles(&push, error)))) {
		*sent += count;
		return true;
	}
	store->local_suffix = NULL;
	return false;
}
