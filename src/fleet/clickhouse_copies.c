/*
 * Every copy of a run starts in the same microsecond and has the same labels, which is also all
 * that the rows of an earlier release tell. A hash of these, the signature, finds the candidates. A
 * newer row's key then proves its origin. Costs are fetched only where there is a choice to make.
 */
#include "fleet/clickhouse_copies.h"

#include <inttypes.h>

#include "fleet/clickhouse_tables.h"
#include "fleet/row_binary.h"

/* As sign() computes it. */
#define SIGNATURE                                                               \
	"reinterpretAsUInt64(substring(SHA256(concat(toString(first_us), ' ', " \
	"arrayStringConcat(label_names, ' '), ' ', arrayStringConcat(label_values, ' '))), 1, 8))"

/* Leads from a signature or a key to the runs that have it. */
struct run_index {
	uint64_t hash;
	/* not in the key */
	uint32_t run;
};

/* A stored copy whose costs are wanted. */
struct stored_push {
	uint64_t push;
	/* not in the key */
	uint32_t copy;
	GPtrArray *summed_metrics;
};

struct lister {
	const struct clickhouse *store;
	const struct sums *sums;
	GArray *copies;
	struct table signatures; /* of struct run_index, as is the next */
	struct table own_keys;
	uint32_t *next_alike; /* by run: the next with its signature */
	struct table pushes;
	int64_t first; /* of all the runs and copies */
	int64_t last;
};

static void lister_deinit(struct lister *lister)
{
	table_for_each(id, &lister->pushes)
		g_ptr_array_unref(
			((struct stored_push *)table_row(&lister->pushes, id))->summed_metrics);
	table_deinit(&lister->pushes);
	table_deinit(&lister->signatures);
	table_deinit(&lister->own_keys);
	g_free(lister->next_alike);
	g_clear_pointer(&lister->copies, g_array_unref);
}

struct copy clickhouse_own_copy(const struct sums *sums, uint32_t id)
{
	const struct summed_run *run = &sums->runs[id];
	struct copy copy = { .origin = run->id,
			     .run = id,
			     .end = run->last,
			     .costs = COPY_NO_COSTS,
			     .is_import = !run->has_lasting_id,
			     .is_from_daemon = run->is_from_daemon,
			     .has_waits = profile_find_metric(sums->profile, "wall") };
	if (summed_run_has_gap(run, GAP_FILTERED))
		copy.state = COPY_NARROWED;
	else if (summed_run_has_gap(run, GAP_FILE_CUT) ||
		 !(profile_run(sums->profile, id)->flags & RUN_FINISHED))
		copy.state = COPY_UNFINISHED;
	copy.key = run->has_lasting_id ? copy_key(run->id, run->digest, copy.state) : run->id;
	return copy;
}

static uint64_t sign(const struct profile *profile, const struct summed_run *run)
{
	g_autoptr(GString) names = g_string_new(NULL);
	g_autoptr(GString) values = g_string_new(NULL);
	for (uint32_t id = run->labels; id; id = profile_label(profile, id)->next) {
		g_string_append_printf(names, " %s", profile_label(profile, id)->name);
		g_string_append_printf(values, " %s", profile_label(profile, id)->value);
	}
	g_autofree char *text =
		g_strdup_printf("%" PRId64 "%s%s", run->first, names->str, values->str);
	return hash_text(text);
}

static void index_runs(struct lister *lister)
{
	const struct sums *sums = lister->sums;
	table_for_each(id, &sums->profile->tables[PROFILE_RUNS]) {
		const struct summed_run *run = &sums->runs[id];
		lister->first = MIN(lister->first, run->first);
		lister->last = MAX(lister->last, run->last);
		table_intern(&lister->own_keys,
			     &(struct run_index){ .hash = clickhouse_own_copy(sums, id).key,
						  .run = id });
		if (!run->has_lasting_id)
			continue;
		struct run_index blank = { .hash = sign(sums->profile, run) };
		struct run_index *index =
			table_row(&lister->signatures, table_intern(&lister->signatures, &blank));
		lister->next_alike[id] = index->run;
		index->run = id;
	}
}

static uint32_t find_run(struct table *index, uint64_t hash)
{
	return ((struct run_index *)table_row(index, table_find(index, &hash)))->run;
}

static char *describe_minutes(const struct lister *lister)
{
	return g_strdup_printf(
		"minute >= toDateTime(%" PRId64 ") AND minute <= toDateTime(%" PRId64 ")",
		lister->first / G_TIME_SPAN_MINUTE * 60, lister->last / G_TIME_SPAN_SECOND);
}

/* Without FINAL, so the labels are read only of rows that start at the right time. */
static bool find_candidates(struct lister *lister, struct table *keys, GError **error)
{
	SCOPED(table) wanted;
	table_init(&wanted, sizeof(uint64_t), sizeof(uint64_t));
	table_for_each(id, &lister->signatures) {
		const struct run_index *index = table_row(&lister->signatures, id);
		table_intern(&wanted, &index->hash);
		table_intern(&wanted, &lister->sums->runs[index->run].first);
	}
	g_autofree char *minutes = describe_minutes(lister);
	g_autofree char *sql = g_strdup_printf(
		"SELECT profile FROM $.profiles PREWHERE %s AND toUInt64(first_us) IN wanted WHERE " SIGNATURE
		" IN wanted",
		minutes);
	SCOPED(rows_reply) reply = { 0 };
	struct clickhouse_select select = { .columns = "profile", .from = sql, .wanted = &wanted };
	if (!clickhouse_select(lister->store, select, &reply, error))
		return false;
	while (rows_reply_next(&reply))
		table_intern(keys, &(uint64_t){ cursor_u64(&reply.row) });
	return clickhouse_finish(lister->store, &reply, error);
}

static uint32_t find_origin(struct lister *lister, const struct copy *copy, uint64_t signature,
			    uint64_t digest)
{
	uint32_t run = find_run(&lister->signatures, signature);
	while (run && !copy->is_unmarked &&
	       copy_key(lister->sums->runs[run].id, digest, copy->state) != copy->key)
		run = lister->next_alike[run];
	return find_run(&lister->own_keys, copy->key) ?: run;
}

static void take_copy(struct lister *lister, struct cursor *row)
{
	struct profile *profile = lister->sums->profile;
	struct copy copy = { .key = cursor_u64(row), .is_stored = true, .costs = COPY_NO_COSTS };
	struct stored_push push = { .push = cursor_u64(row), .copy = lister->copies->len };
	uint64_t digest = cursor_u64(row);
	uint64_t signature = cursor_u64(row);
	copy.end = sums_clamp_time((int64_t)cursor_u64(row));
	copy.state = cursor_u8(row) ? COPY_UNFINISHED : COPY_WHOLE;
	const char *state = row_take_text(row, profile);
	copy.is_unmarked = !*state;
	for (size_t i = 0; i < COPY_STATE_COUNT; i++)
		copy.state = g_str_equal(state, copy_state_names[i]) ? i : copy.state;
	g_autoptr(GPtrArray) metrics = row_take_texts(row, profile);
	copy.run = find_origin(lister, &copy, signature, digest);
	if (!copy.run)
		return;
	struct copy own = clickhouse_own_copy(lister->sums, copy.run);
	copy.origin = own.origin;
	copy.has_waits = own.has_waits;
	copy.is_import = own.is_import;
	copy.is_from_daemon = own.is_from_daemon;
	g_array_append_val(lister->copies, copy);
	lister->last = MAX(lister->last, copy.end);
	push.summed_metrics = g_steal_pointer(&metrics);
	table_append(&lister->pushes, &push);
}

static bool fetch_copies(struct lister *lister, const struct table *keys, GError **error)
{
	struct clickhouse_select select = {
		.columns = "profile, push, digest, signature, last_us, incomplete, state, summed",
		.from = "SELECT profile, push, digest, " SIGNATURE
			" AS signature, last_us, incomplete, "
			"setting_values[indexOf(setting_names, '" CLICKHOUSE_STATE_SETTING
			"')] AS state, "
			"arrayFilter((name, rule) -> rule = 0, metrics, rules) AS summed "
			"FROM $.profiles FINAL WHERE profile IN wanted AND last_us >= 0",
		.wanted = keys,
	};
	SCOPED(rows_reply) reply = { 0 };
	if (!clickhouse_select(lister->store, select, &reply, error))
		return false;
	while (rows_reply_next(&reply))
		take_copy(lister, &reply.row);
	return clickhouse_finish(lister->store, &reply, error);
}

/* A stored copy and its own file must come to the very same figures. */
static void add_costs(struct copy_costs *costs, struct copy_costs row, bool is_summed)
{
	costs->weight += is_summed ? row.weight : 0;
	costs->sum_count += row.sum_count;
	costs->first = MIN(costs->first, row.first);
	costs->last = MAX(costs->last, row.last);
	costs->last_sample = MAX(costs->last_sample, row.last_sample);
}

static void take_costs(struct lister *lister, struct cursor *row)
{
	uint32_t id = table_find(&lister->pushes, &(uint64_t){ cursor_u64(row) });
	const struct stored_push *push = table_row(&lister->pushes, id);
	const char *metric = row_take_text(row, lister->sums->profile);
	struct copy_costs costs = { .weight = cursor_u64(row) };
	costs.sum_count = cursor_u64(row);
	costs.first = (int64_t)cursor_u64(row);
	costs.last = (int64_t)cursor_u64(row);
	costs.last_sample = (int64_t)cursor_u64(row);
	if (id)
		add_costs(&copies_at(lister->copies, push->copy)->costs, costs,
			  g_ptr_array_find(push->summed_metrics, metric, NULL));
}

static bool fetch_costs(struct lister *lister, GError **error)
{
	g_autofree char *minutes = describe_minutes(lister);
	g_autofree char *sql = g_strdup_printf(
		"SELECT push, metric, sum(abs(arraySum(cost))) AS weight, sum(length(cost)) AS sums, "
		"min(first_us) AS earliest, max(last_us) AS latest, maxIf(last_us, peaks = 0) AS sampled "
		"FROM $.samples FINAL ARRAY JOIN metrics AS metric, costs AS cost "
		"WHERE %s AND push IN wanted AND metric != '" CLICKHOUSE_COUNT_METRIC
		"' GROUP BY push, metric",
		minutes);
	struct clickhouse_select select = {
		.columns = "push, metric, weight, sums, earliest, latest, sampled",
		.from = sql,
		.wanted = &lister->pushes
	};
	SCOPED(rows_reply) reply = { 0 };
	if (!clickhouse_select(lister->store, select, &reply, error))
		return false;
	while (rows_reply_next(&reply))
		take_costs(lister, &reply.row);
	return clickhouse_finish(lister->store, &reply, error);
}

static void add_slice(const struct sums *sums, const struct slice *slice, struct copy_costs *costs)
{
	for (size_t column = 0; column < sums->metric_count; column++) {
		if (!sums_has_column(sums, slice, column))
			continue;
		int64_t total = 0;
		for (uint32_t id = slice->first_sum; id < slice->end_sum; id++)
			cost_add(&total, sums_get(sums, id)->values[column]);
		struct copy_costs row = { .weight = cost_size(total),
					  .sum_count = slice->end_sum - slice->first_sum,
					  .first = slice->first,
					  .last = slice->last,
					  .last_sample = slice->is_peaks ? 0 : slice->last };
		add_costs(costs, row,
			  profile_metric(sums->profile, column + 1)->rule == METRIC_SUM);
	}
}

static void add_own_copies(struct lister *lister)
{
	const struct sums *sums = lister->sums;
	size_t before = lister->copies->len;
	table_for_each(id, &sums->profile->tables[PROFILE_RUNS]) {
		struct copy copy = clickhouse_own_copy(sums, id);
		g_array_append_val(lister->copies, copy);
	}
	table_for_each(id, &sums->slices) {
		const struct slice *slice = table_row(&sums->slices, id);
		add_slice(sums, slice, &copies_at(lister->copies, before + slice->run - 1)->costs);
	}
}

static bool has_stranger(struct lister *lister, const struct table *keys)
{
	table_for_each(id, keys) {
		if (!table_find(&lister->own_keys, table_row(keys, id)))
			return true;
	}
	return false;
}

GArray *clickhouse_list_copies(const struct clickhouse *store, const struct sums *sums,
			       bool with_own, GError **error)
{
	SCOPED(lister)
	lister = { .store = store,
		   .sums = sums,
		   .copies = g_array_new(false, false, sizeof(struct copy)),
		   .next_alike = g_new0(uint32_t, profile_count(sums->profile, PROFILE_RUNS)),
		   .first = INT64_MAX };
	SCOPED(table) keys;
	table_init(&keys, sizeof(uint64_t), sizeof(uint64_t));
	table_init(&lister.signatures, sizeof(struct run_index), sizeof(uint64_t));
	table_init(&lister.own_keys, sizeof(struct run_index), sizeof(uint64_t));
	table_init(&lister.pushes, sizeof(struct stored_push), sizeof(uint64_t));
	index_runs(&lister);
	if (!find_candidates(&lister, &keys, error))
		return NULL;
	if (!with_own && !has_stranger(&lister, &keys))
		return g_steal_pointer(&lister.copies);
	table_for_each(id, &lister.own_keys)
		table_intern(&keys, table_row(&lister.own_keys, id));
	if (!fetch_copies(&lister, &keys, error) || !fetch_costs(&lister, error))
		return NULL;
	if (with_own)
		add_own_copies(&lister);
	copies_decide(lister.copies);
	return g_steal_pointer(&lister.copies);
}
