#include "fleet/fetch_gaps.h"

#include <inttypes.h>

#include "fleet/clickhouse_tables.h"
#include "fleet/labels.h"
#include "fleet/row_binary.h"
#include "fleet/sums.h"
#include "profile/downtime.h"
#include "profile/gaps.h"
#include "text/units.h"

#define FIRST_RUN 1
#define MAX_GROUPS_OF_A_KIND 200
#define MAX_GROUPS (2 * GAP_KIND_COUNT * MAX_GROUPS_OF_A_KIND)
#define MAX_ROWS_OF_A_GROUP 100

/* How far beyond the range of time a host's files are looked for. */
#define NEIGHBOURHOOD G_TIME_SPAN_DAY

#define HOST "label_values[indexOf(label_names, '" LABEL_HOST "')]"

/* Gaps that are alike. */
struct group {
	struct gap gap; /* with the size of all */
	const char *process;
	uint64_t count;
	uint64_t host_count;
	const char *host; /* of the earliest */
	int64_t first;
	int64_t length; /* of all */
};

#define GROUP_COLUMNS "cases, hosts, example, earliest, lasting"

static void take_extent(struct cursor *row, struct profile *profile, struct group *group)
{
	group->count = cursor_u64(row);
	group->host_count = cursor_u64(row);
	group->host = row_take_text(row, profile);
	group->first = sums_clamp_time((int64_t)cursor_u64(row));
	uint64_t length = cursor_u64(row);
	group->length = (int64_t)MIN(length, INT64_MAX / 2);
}

static bool size_adds_up(enum gap_kind kind)
{
	return kind != GAP_COMMAND_FAILED && kind != GAP_COMMAND_KILLED && kind != GAP_DURATION;
}

static char *describe_place(const struct group *group)
{
	GString *text = g_string_new(group->gap.reason);
	g_string_append(text, text->len ? " (" : "");
	bool is_bracketed = text->len;
	if (group->count > MAX_ROWS_OF_A_GROUP)
		g_string_append_printf(text, "%s times ", units_count((int64_t)group->count).text);
	if (group->host_count > 1)
		g_string_append_printf(text, "on %s hosts, first ",
				       units_count((int64_t)group->host_count).text);
	g_string_append_printf(text, "on %s%s", group->host, is_bracketed ? ")" : "");
	return g_string_free(text, false);
}

/* A row for each gap, which share the size and the time, or one for all if they are many. */
static void add_group(struct profile *profile, const struct group *group)
{
	int64_t count = group->count > MAX_ROWS_OF_A_GROUP ? 1 : (int64_t)group->count;
	g_autofree char *reason = describe_place(group);
	struct gap gap = group->gap;
	gap.run = profile_process(profile, gap.process)->run ?: FIRST_RUN;
	gap.reason = reason;
	gap.start = group->first - profile_first_run(profile)->start_ns / 1000;
	for (int64_t i = 0; i < count; i++) {
		if (size_adds_up(gap.kind))
			gap.size = group->gap.size / count + (i ? 0 : group->gap.size % count);
		if (gap.kind == GAP_DOWNTIME)
			gap.end = (gap.start + group->length / count +
				   (i ? 0 : group->length % count))
					  ?: -1;
		/* A store's costs have no times, so its other gaps bear on all of them. */
		else
			gap.start = 0;
		profile_add_gap(profile, gap);
	}
}

/* By name. One that several have leads to none, which no filter on processes hides. */
static GHashTable *index_processes(const struct profile *profile)
{
	GHashTable *index = g_hash_table_new(NULL, NULL);
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		char *name = (char *)profile_process(profile, id)->name;
		bool is_unclear = !*name || g_hash_table_contains(index, name);
		g_hash_table_insert(index, name, GUINT_TO_POINTER(is_unclear ? 0 : id));
	}
	return index;
}

static void add_groups(struct profile *profile, GArray *groups)
{
	g_autoptr(GHashTable) processes = index_processes(profile);
	size_t counts[GAP_KIND_COUNT] = { 0 };
	for (size_t i = 0; i < groups->len; i++)
		counts[g_array_index(groups, struct group, i).gap.kind]++;
	for (size_t i = 0; i < groups->len; i++) {
		struct group *group = &g_array_index(groups, struct group, i);
		/* Otherwise these also stand for the ones beyond the limit, in whatever process. */
		if (counts[group->gap.kind] < MAX_GROUPS_OF_A_KIND)
			group->gap.process =
				GPOINTER_TO_UINT(g_hash_table_lookup(processes, group->process));
		add_group(profile, group);
	}
}

static bool fetch_stored(const struct clickhouse *store, const struct scope *scope,
			 struct profile *profile, GError **error)
{
	g_autoptr(GString) naming = g_string_new(NULL);
	for (size_t kind = 0; kind < GAP_KIND_COUNT; kind++) {
		if (!size_adds_up(kind))
			g_string_append_printf(naming, "%s'%s'", naming->len ? ", " : "",
					       gap_kind_name(kind));
	}
	g_autofree char *sql = g_strdup_printf(
		"SELECT kind, process, subject, reason, if(kind IN (%s), size, 0) AS code, sum(size) AS amount, "
		"count() AS cases, uniqExact(" HOST ") AS hosts, argMin(" HOST
		", first_us) AS example, "
		"min(first_us) AS earliest, sum(last_us + 1 - first_us) AS lasting "
		"FROM $.gaps FINAL WHERE %s GROUP BY kind, process, subject, reason, code "
		"ORDER BY cases DESC, kind, subject LIMIT %d BY kind LIMIT %d",
		naming->str, scope->gaps, MAX_GROUPS_OF_A_KIND, MAX_GROUPS);
	struct clickhouse_select select = {
		.columns = "kind, process, subject, reason, toInt64(code), amount, " GROUP_COLUMNS,
		.from = sql
	};
	SCOPED(rows_reply) reply = { 0 };
	if (!clickhouse_select(store, select, &reply, error))
		return false;
	g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct group));
	for (struct cursor *row = &reply.row;
	     groups->len < MAX_GROUPS && rows_reply_next(&reply);) {
		struct group group = { .gap.kind = gap_kind_find(row_take_text(row, profile)) };
		group.process = row_take_text(row, profile);
		group.gap.subject = row_take_text(row, profile);
		group.gap.reason = row_take_text(row, profile);
		int64_t code = (int64_t)cursor_u64(row);
		int64_t amount = (int64_t)cursor_u64(row);
		group.gap.size = size_adds_up(group.gap.kind) ? amount : code;
		take_extent(row, profile, &group);
		g_array_append_val(groups, group);
	}
	add_groups(profile, groups);
	return clickhouse_finish(store, &reply, error);
}

/* For each host: the starts and the ends of its daemon's files, and whether their labels fit. */
static char *select_files(const struct scope *scope)
{
	const char *fits = scope->run_labels ?: "1";
	int64_t earliest = sums_time_after(scope->span.since, -NEIGHBOURHOOD);
	int64_t latest =
		sums_time_after(sums_clamp_time(scope->span.until ?: INT64_MAX), NEIGHBOURHOOD);
	g_autofree char *chosen = scope->chooses_processes
					  ? g_strdup_printf(" AND " HOST " GLOBAL IN (SELECT " HOST
							    " FROM $.profiles WHERE %s)",
							    scope->profiles)
					  : g_strdup("");
	return g_strdup_printf(
		"SELECT " HOST
		" AS host, arraySort(groupArray(tuple(first_us, toUInt8(%s) AS fits))) AS starts, "
		"arraySort(groupArray(tuple(last_us, fits))) AS ends FROM $.profiles FINAL "
		"WHERE minute >= toDateTime(%" PRId64 ") AND minute <= toDateTime(%" PRId64 ") "
		"AND has(setting_names, '" CLICKHOUSE_DAEMON_SETTING "')%s GROUP BY host",
		fits, earliest / G_TIME_SPAN_SECOND, latest / G_TIME_SPAN_SECOND, chosen);
}

/* With both in order, nothing covers the time from the n-th end to the start after the n-th. */
static bool fetch_downtime(const struct clickhouse *store, const struct scope *scope,
			   struct profile *profile, GError **error)
{
	g_autofree char *files = select_files(scope);
	g_autofree char *sql = g_strdup_printf(
		"SELECT count() AS cases, uniqExact(host) AS hosts, argMin(host, down) AS example, "
		"min(down) AS earliest, sum(up - down) AS lasting FROM (SELECT host, "
		"greatest(tupleElement(stopped, 1) + 1, toInt64(%" PRId64 ")) AS down, "
		"least(tupleElement(resumed, 1), toInt64(%" PRId64 ")) AS up FROM (%s) "
		"ARRAY JOIN arrayPopBack(ends) AS stopped, arrayPopFront(starts) AS resumed "
		"WHERE tupleElement(stopped, 2) AND tupleElement(resumed, 2)) WHERE up - down >= %d",
		scope->span.since, scope->span.until ?: INT64_MAX, files, DOWNTIME_SHORTEST);
	SCOPED(rows_reply) reply = { 0 };
	struct clickhouse_select select = { .columns = GROUP_COLUMNS, .from = sql };
	if (!clickhouse_select(store, select, &reply, error))
		return false;
	if (rows_reply_next(&reply)) {
		struct group group = {
			.gap = { .kind = GAP_DOWNTIME,
				 .reason =
					 "a daemon was not recording, or its files are not pushed" }
		};
		take_extent(&reply.row, profile, &group);
		add_group(profile, &group);
	}
	return clickhouse_finish(store, &reply, error);
}

bool fetch_gaps(const struct clickhouse *store, const struct scope *scope, struct profile *profile,
		GError **error)
{
	return (!store->has_gaps || fetch_stored(store, scope, profile, error)) &&
	       fetch_downtime(store, scope, profile, error);
}
