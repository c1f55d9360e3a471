#include "fleet/scope.h"

#include <inttypes.h>
#include <string.h>

#include "fleet/labels.h"
#include "fleet/sums.h"

#define MAX_FILTERS 48
/* A query may repeat the condition, and ClickHouse takes 256 KiB in all. */
#define MAX_CONDITION_LENGTH (120 << 10)

/* A missing label reads as empty text. */
static void append_match(GString *sql, const struct label_filter *filter)
{
	g_string_append(sql, "label_values[indexOf(label_names, ");
	clickhouse_quote(sql, filter->key);
	g_autoptr(GString) pattern = g_string_new(filter->glob);
	bool is_glob = strchr(filter->glob, '*');
	if (is_glob) {
		static const char *const changes[][2] = {
			{ "\\", "\\\\" }, { "%", "\\%" }, { "_", "\\_" }, { "*", "%" }
		};
		for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
			g_string_replace(pattern, changes[i][0], changes[i][1], 0);
	}
	g_string_append(sql, is_glob ? ")] LIKE " : ")] = ");
	clickhouse_quote(sql, pattern->str);
}

static bool is_alternative(const struct label_filter *left, const struct label_filter *right)
{
	return !left->is_negated && !right->is_negated && g_str_equal(left->key, right->key);
}

static char *join_filters(const struct label_filter *filters, size_t count)
{
	GString *sql = g_string_new(NULL);
	bool is_used[MAX_FILTERS] = { 0 };
	for (size_t i = 0; i < count; i++) {
		if (is_used[i])
			continue;
		g_string_append_printf(sql, "%s%s(", i ? " AND " : "",
				       filters[i].is_negated ? "NOT " : "");
		append_match(sql, &filters[i]);
		for (size_t j = i + 1; j < count; j++) {
			if (!is_alternative(&filters[i], &filters[j]))
				continue;
			append_match(g_string_append(sql, " OR "), &filters[j]);
			is_used[j] = true;
		}
		g_string_append_c(sql, ')');
	}
	return g_string_free(sql, !count);
}

bool scope_set_labels(struct scope *scope, char *const *filters, GError **error)
{
	size_t count = g_strv_length((char **)filters);
	if (count > MAX_FILTERS)
		return error_set(error, 0, "cannot use more than %d labels; a * matches any text",
				 MAX_FILTERS);
	struct label_filter parsed[MAX_FILTERS] = { 0 };
	bool is_sound = true;
	for (size_t i = 0; is_sound && i < count; i++)
		is_sound = label_filter_init(&parsed[i], filters[i], error);
	scope->labels = is_sound ? join_filters(parsed, count) : NULL;
	struct label_filter of_runs[MAX_FILTERS] = { 0 };
	size_t run_count = 0;
	for (size_t i = 0; is_sound && i < count; i++) {
		if (!g_str_equal(parsed[i].key, LABEL_SERVICE) &&
		    !g_str_equal(parsed[i].key, LABEL_CGROUP))
			of_runs[run_count++] = parsed[i];
	}
	scope->run_labels = join_filters(of_runs, run_count);
	scope->chooses_processes = run_count < count;
	for (size_t i = 0; i < count; i++)
		label_filter_deinit(&parsed[i]);
	if (is_sound && strlen(scope->labels ?: "") > MAX_CONDITION_LENGTH)
		return error_set(error, 0,
				 "cannot use labels that are so long; a * matches any text");
	return is_sound;
}

char *scope_overlap(const struct scope *scope)
{
	return g_strdup_printf("last_us >= %" PRId64 " AND first_us < %" PRId64, scope->span.since,
			       scope->span.until ?: INT64_MAX);
}

static char *condition_on_time(const struct scope *scope, uint32_t first, uint32_t last)
{
	g_autofree char *overlap = scope_overlap(scope);
	return g_strdup_printf("minute >= toDateTime(%u) AND minute <= toDateTime(%u) AND %s",
			       first, last, overlap);
}

/* Costs are read by whole minutes. Gaps lie in the minute of their run's start. */
static char *condition_on_gaps(const struct scope *scope, const uint32_t minutes[2])
{
	int64_t since = scope->span.since / G_TIME_SPAN_MINUTE;
	int64_t until =
		(sums_clamp_time(scope->span.until ?: INT64_MAX) - 1) / G_TIME_SPAN_MINUTE + 1;
	return g_strdup_printf("minute >= toDateTime(%u) AND minute <= toDateTime(%u) AND "
			       "last_us >= %" PRId64 " AND first_us < %" PRId64,
			       minutes[0], minutes[1], since * G_TIME_SPAN_MINUTE,
			       until * G_TIME_SPAN_MINUTE);
}

/* A profile's rows in all tables lie on one shard, so each shard answers these subqueries alone. */
void scope_set_minutes(struct scope *scope, const struct clickhouse *store,
		       const uint32_t minutes[2])
{
	uint32_t since = sums_clamp_time(scope->span.since) / G_TIME_SPAN_MINUTE * 60;
	g_autofree char *profiles = condition_on_time(scope, minutes[0], minutes[1]);
	g_autofree char *times = condition_on_time(scope, MAX(minutes[0], since), minutes[1]);
	g_autofree char *samples = g_strjoin(" AND ", times, scope->labels, NULL);
	g_autofree char *counts =
		g_strdup_printf("push IN (SELECT push FROM $.profiles%s FINAL WHERE %s)",
				store->local_suffix, profiles);
	g_autofree char *has_costs = g_strdup_printf(
		"push IN (SELECT push FROM $.samples%s WHERE %s)", store->local_suffix, samples);
	scope->samples = g_strjoin(" AND ", samples, counts, NULL);
	/* A run that failed at once has no costs, and still has its gaps. */
	scope->profiles = g_strjoin(" AND ", profiles,
				    scope->chooses_processes ? has_costs : scope->labels, NULL);
	g_autofree char *gaps = condition_on_gaps(scope, minutes);
	g_autofree char *gap_labels =
		scope->chooses_processes
			? g_strdup_printf("(%s OR (process = '' AND %s))", scope->labels, has_costs)
			: g_strdup(scope->labels);
	scope->gaps = g_strjoin(" AND ", gaps, counts, gap_labels, NULL);
}

void scope_deinit(struct scope *scope)
{
	g_free(scope->labels);
	g_free(scope->run_labels);
	g_free(scope->gaps);
	g_free(scope->samples);
	g_free(scope->profiles);
}
