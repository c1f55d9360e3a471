#include "fleet/scope.h"

#include <inttypes.h>
#include <string.h>

#include "fleet/labels.h"
#include "fleet/sums.h"

#define MAX_FILTERS 48 /* the longest of them still fit ClickHouse's 256 KiB for a query */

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
	for (size_t i = 0; i < count; i++)
		label_filter_deinit(&parsed[i]);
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

/* A profile's rows in both tables lie on one shard, so each shard answers these subqueries alone.
 */
void scope_set_minutes(struct scope *scope, const struct clickhouse *store,
		       const uint32_t minutes[2])
{
	uint32_t since = sums_clamp_time(scope->span.since) / G_TIME_SPAN_MINUTE * 60;
	g_autofree char *profiles = condition_on_time(scope, minutes[0], minutes[1]);
	g_autofree char *times = condition_on_time(scope, MAX(minutes[0], since), minutes[1]);
	g_autofree char *samples = g_strjoin(" AND ", times, scope->labels, NULL);
	scope->samples =
		g_strdup_printf("%s AND push IN (SELECT push FROM $.profiles%s FINAL WHERE %s)",
				samples, store->local_suffix, profiles);
	scope->profiles =
		scope->labels
			? g_strdup_printf("%s AND push IN (SELECT push FROM $.samples%s WHERE %s)",
					  profiles, store->local_suffix, samples)
			: g_strdup(profiles);
}

void scope_deinit(struct scope *scope)
{
	g_free(scope->labels);
	g_free(scope->samples);
	g_free(scope->profiles);
}
