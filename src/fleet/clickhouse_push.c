#include "fleet/clickhouse_push.h"

#include "fleet/clickhouse_copies.h"
#include "fleet/clickhouse_tables.h"
#include "fleet/labels.h"
#include "fleet/row_binary.h"
#include "profile/gaps.h"
#include "profile/series.h"

#define BATCH_SIZE (16 << 20)

struct push {
	struct clickhouse *store;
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

/* Either could repeat what the store has, and nothing would tell. */
static bool check_origins(const struct sums *sums, GError **error)
{
	table_for_each(id, &sums->profile->tables[PROFILE_RUNS]) {
		if (!sums->runs[id].has_lasting_id &&
		    summed_run_has_gap(&sums->runs[id], GAP_FILTERED))
			return error_set(
				error, FAILURE_OF_FILE,
				"it is a part of an imported profile, which has no id, so the store could count it twice; push the whole");
	}
	return true;
}

static size_t mark_due_runs(struct push *push, const GArray *copies)
{
	size_t count = 0;
	for (size_t i = 0; i < copies->len; i++) {
		const struct copy *copy = copies_at(copies, i);
		if (!copy->is_stored && copy->counts) {
			push->is_due[copy->run] = true;
			count++;
		}
	}
	return count;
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
	row_put_u64(push->rows, clickhouse_own_copy(push->sums, run).key);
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

static uint32_t add_setting(struct profile *profile, uint32_t set, const char *name,
			    const char *value)
{
	return profile_add_label(profile,
				 (struct label){ .name = name, .value = value, .next = set });
}

/* The latest value of each setting, as a set of labels. */
static uint32_t gather_settings(const struct sums *sums, uint32_t run)
{
	struct profile *profile = sums->profile;
	const char *state = copy_state_names[clickhouse_own_copy(sums, run).state];
	uint32_t set = add_setting(profile, 0, CLICKHOUSE_STATE_SETTING, state);
	if (sums->runs[run].is_from_daemon)
		set = add_setting(profile, set, CLICKHOUSE_DAEMON_SETTING, "yes");
	if (sums->runs[run].has_gap_rows)
		set = add_setting(profile, set, CLICKHOUSE_GAPS_SETTING, "yes");
	if (profile_run(profile, run)->traits & RUN_STATES_GAPS)
		set = add_setting(profile, set, CLICKHOUSE_REMARKS_SETTING, "yes");
	for (uint32_t id = profile_count(profile, PROFILE_SETTINGS); --id;) {
		const struct setting *setting = profile_setting(profile, id);
		if (setting->run == run && !g_str_equal(setting->name, SERIES_SETTING) &&
		    !g_str_equal(setting->name, SERIES_FILE_SETTING) &&
		    !g_str_has_prefix(setting->name, SERIES_LABEL_PREFIX) &&
		    !profile_find_label(profile, set, setting->name))
			set = add_setting(profile, set, setting->name, setting->value);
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

static bool send_gaps(struct push *push, GError **error)
{
	const struct profile *profile = push->sums->profile;
	GByteArray *out = push->rows;
	table_for_each(number, &push->sums->gaps) {
		const struct summed_gap *row = table_row(&push->sums->gaps, number);
		const struct gap *gap = &row->gap;
		if (!push->is_due[gap->run])
			continue;
		put_identity(push, gap->run);
		row_put_u32(out, number);
		put_times(out, push->sums->runs[gap->run].first, row->first, row->last);
		row_put_labels(out, profile, row->labels);
		row_put_text(out, gap_kind_name(gap->kind));
		row_put_text(out, profile_process(profile, gap->process)->name);
		row_put_text(out, gap->subject);
		row_put_text(out, gap->reason);
		row_put_u64(out, gap->size);
		if (!flush_if_full(push, "gaps", error))
			return false;
	}
	return clickhouse_insert(push->store, "gaps", out, error);
}

static void put_profile(struct push *push, uint32_t id)
{
	struct profile *profile = push->sums->profile;
	GByteArray *out = push->rows;
	const struct summed_run *run = &push->sums->runs[id];
	const struct run *row = profile_run(profile, id);
	put_identity(push, id);
	row_put_u64(out, run->digest);
	put_times(out, run->first, run->first, run->last);
	row_put_text(out, row->command);
	row_put_labels(out, profile, run->labels);
	row_put_u64(out, row->lost_samples);
	row_put_u64(out, row->unsampled_ns);
	row_put_u8(out, summed_run_has_gap(run, GAP_FILE_CUT));
	put_metrics(out, push->sums);
	row_put_labels(out, profile, gather_settings(push->sums, id));
	put_notes(out, profile, id);
}

/* Takes the place of a copy's row. It names no attempt, and ends before any time that is asked. */
static void put_withdrawal(struct push *push, const struct copy *copy)
{
	enum {
		ARRAY_COUNT = 7
	};
	GByteArray *out = push->rows;
	int64_t first = push->sums->runs[copy->run].first;
	row_put_u64(out, copy->key);
	row_put_u64(out, 0);
	row_put_u64(out, 0);
	put_times(out, first, first, -1);
	row_put_text(out, "");
	row_put_labels(out, push->sums->profile, 0);
	row_put_u64(out, 0);
	row_put_u64(out, 0);
	row_put_u8(out, false);
	for (size_t i = 0; i < ARRAY_COUNT; i++)
		row_put_length(out, 0);
}

static bool send_profiles(struct push *push, const GArray *copies, GError **error)
{
	SCOPED(table) counted;
	table_init(&counted, sizeof(uint64_t), sizeof(uint64_t));
	for (size_t i = 0; i < copies->len; i++) {
		const struct copy *copy = copies_at(copies, i);
		if (copy->counts)
			table_intern(&counted, &copy->key);
		if (copy->counts && !copy->is_stored)
			put_profile(push, copy->run);
		/* The better copies come first, and one with the same key has replaced it. */
		if (copy->counts || !copy->is_stored || table_find(&counted, &copy->key))
			continue;
		put_withdrawal(push, copy);
		if (!copy->is_covered)
			profile_warn(
				push->sums->profile,
				"two parts of one run may overlap, so the store now counts only the larger; push the whole run");
	}
	return clickhouse_insert(push->store, "profiles", push->rows, error);
}

static bool has_due_gaps(const struct push *push)
{
	table_for_each(id, &push->sums->profile->tables[PROFILE_RUNS]) {
		if (push->is_due[id] && push->sums->runs[id].has_gap_rows)
			return true;
	}
	return false;
}

/* A host that may not add the table of gaps can still push what has none. */
static bool send_costs(struct push *push, GError **error)
{
	bool needs_table = has_due_gaps(push);
	if (!push->store->has_gaps &&
	    !clickhouse_add_gaps_table(push->store, needs_table ? error : NULL) && needs_table)
		return false;
	return send_stacks(push, error) && send_samples(push, error) && send_gaps(push, error);
}

/* Of two pushers that both found the run missing, the later one sees the other's copy now. */
static bool settle_race(struct push *push, GError **error)
{
	g_autoptr(GArray) copies = clickhouse_list_copies(push->store, push->sums, false, error);
	return copies && send_profiles(push, copies, error);
}

static bool check_all_counted(const GArray *copies, GError **error)
{
	for (size_t i = 0; i < copies->len; i++) {
		const struct copy *copy = copies_at(copies, i);
		if (!copy->is_stored && !copy->counts && !copy->is_covered)
			return error_set(
				error, FAILURE_OF_FILE,
				"the store has a larger part of the same run, and the two may overlap; push the whole run");
	}
	return true;
}

static bool send_runs(struct push *push, size_t *sent, GError **error)
{
	g_autoptr(GArray) copies = clickhouse_list_copies(push->store, push->sums, true, error);
	if (!copies)
		return false;
	size_t count = mark_due_runs(push, copies);
	if ((count && !send_costs(push, error)) || !send_profiles(push, copies, error))
		return false;
	*sent += count;
	return (!count || settle_race(push, error)) && check_all_counted(copies, error);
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
	struct push push = { .store = store,
			     .sums = sums,
			     .attempt = hash_text(unique),
			     .is_due = is_due,
			     .rows = rows };
	return check_size(sums, error) && check_origins(sums, error) &&
	       ensure_tables(store, error) && send_runs(&push, sent, error);
}
