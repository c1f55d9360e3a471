#include "fleet/fetch.h"

#include <inttypes.h>

#include "fleet/assembly.h"
#include "fleet/clickhouse_tables.h"
#include "fleet/fetch_gaps.h"
#include "fleet/survey.h"
#include "text/wall_clock.h"

bool fetch_parse_time(const char *text, int64_t *time, GError **error)
{
	if (text && !wall_clock_parse(text, time))
		return error_set(
			error, 0,
			"cannot use the time %s for a store: expected " WALL_CLOCK_EXAMPLES, text);
	if (text)
		*time = MAX(*time, 1); /* 0 would be an open end */
	return true;
}

static bool choose_scope(struct scope *scope, const struct address *address, struct load_span span,
			 char *const *labels, GError **error)
{
	if (!fetch_parse_time(address->since, &scope->span.since, error) ||
	    !fetch_parse_time(address->until, &scope->span.until, error))
		return false;
	scope->span.since = MAX(scope->span.since, span.since);
	if (span.until && (!scope->span.until || span.until < scope->span.until))
		scope->span.until = span.until;
	if (scope->span.until && scope->span.since >= scope->span.until)
		return error_set(error, 0, "the time range is empty: it ends before it starts");
	for (; labels && *labels; labels++)
		g_ptr_array_add(address->labels, g_strdup(*labels));
	g_ptr_array_add(address->labels, NULL);
	return scope_set_labels(scope, (char **)address->labels->pdata, error);
}

/* Any server of a cluster can answer for all. */
static bool connect_to_any(struct clickhouse *store, GError **error)
{
	for (char **server = store->address->servers; server[1]; server++) {
		if (clickhouse_find_tables(store, NULL) && store->local_suffix)
			return true;
		http_use_server(store->http, http_server(store->http) + 1);
	}
	return clickhouse_find_tables(store, error) &&
	       (store->local_suffix ||
		error_set(
			error, 0,
			"there are no tables of Tally's in the database %s; tally push makes them",
			store->address->database));
}

struct sums_query {
	GString *columns;
	GString *totals;
	GString *arrays;
	GString *part; /* the value of the label that divides the costs */
};

/* A row's arrays are unfolded side by side, with zeros for a metric that it lacks. */
static void add_total(struct sums_query *query, const struct metric *metric, uint32_t number)
{
	g_string_append_printf(query->columns, ", total%u", number);
	g_string_append_printf(query->totals, ", %s(cost%u) AS total%u",
			       metric->rule == METRIC_MAXIMUM ? "max" : "sum", number, number);
	g_string_append(query->arrays, ", arrayResize(costs[indexOf(metrics, ");
	clickhouse_quote(query->arrays, metric->name);
	g_string_append_printf(query->arrays, ")], length(stacks)) AS cost%u", number);
}

static void sums_query_init(struct sums_query *query, const struct profile *profile,
			    bool has_counts, const char *row_label)
{
	*query = (struct sums_query){ g_string_new("stack"), g_string_new(NULL), g_string_new(NULL),
				      g_string_new(NULL) };
	table_for_each(id, &profile->tables[PROFILE_METRICS])
		add_total(query, profile_metric(profile, id), id);
	if (has_counts)
		add_total(query, &(struct metric){ .name = CLICKHOUSE_COUNT_METRIC }, 0);
	else
		g_string_append(query->columns, ", toInt64(0)");
	if (!row_label)
		return;
	g_string_append(query->columns, ", part");
	g_string_append(query->part, ", label_values[indexOf(label_names, ");
	clickhouse_quote(query->part, row_label);
	g_string_append(query->part, ")] AS part");
}

static void sums_query_deinit(struct sums_query *query)
{
	g_string_free(query->columns, true);
	g_string_free(query->totals, true);
	g_string_free(query->arrays, true);
	g_string_free(query->part, true);
}

static bool fetch_rows(const struct clickhouse *store, struct clickhouse_select select,
		       void (*take)(struct assembly *assembly, struct cursor *row),
		       struct assembly *assembly, struct rows_reply *reply, GError **error)
{
	if (!clickhouse_select(store, select, reply, error))
		return false;
	while (rows_reply_next(reply))
		take(assembly, &reply->row);
	return clickhouse_finish(store, reply, error);
}

static bool fetch_sums_of(const struct clickhouse *store, const struct sums_query *query,
			  const char *table, const char *condition, struct assembly *assembly,
			  GError **error)
{
	g_autofree char *sql = g_strdup_printf(
		"SELECT stack%s%s FROM $.%s ARRAY JOIN stacks AS stack%s PREWHERE %s GROUP BY stack%s",
		query->totals->str, query->part->str, table, query->arrays->str, condition,
		query->part->len ? ", part" : "");
	SCOPED(rows_reply) reply = { 0 };
	return fetch_rows(store, (struct clickhouse_select){ query->columns->str, sql, NULL },
			  assembly_take_sum, assembly, &reply, error);
}

/* FINAL takes several times the work and the memory, so it is kept for rows that came twice. */
static bool fetch_sums(const struct clickhouse *store, const struct scope *scope,
		       const struct survey *survey, struct assembly *assembly, GError **error)
{
	SCOPED(sums_query) query;
	sums_query_init(&query, assembly->profile, survey->has_counts, assembly->row_label);
	if (!survey->replay_count || survey->replay_count == SURVEY_MAX_REPLAYS)
		return fetch_sums_of(store, &query,
				     survey->replay_count ? "samples FINAL" : "samples",
				     scope->samples, assembly, error);
	g_autoptr(GString) list = g_string_new(NULL);
	for (size_t i = 0; i < survey->replay_count; i++)
		g_string_append_printf(list, "%s%" PRIu64, i ? ", " : "", survey->replays[i]);
	g_autofree char *once =
		g_strdup_printf("%s AND push NOT IN (%s)", scope->samples, list->str);
	g_autofree char *twice = g_strdup_printf("%s AND push IN (%s)", scope->samples, list->str);
	return fetch_sums_of(store, &query, "samples", once, assembly, error) &&
	       fetch_sums_of(store, &query, "samples FINAL", twice, assembly, error);
}

static bool fetch_costs(const struct clickhouse *store, const struct scope *scope,
			const struct survey *survey, const char *row_label, struct profile *profile,
			GError **error)
{
	SCOPED(assembly) assembly;
	assembly_init(&assembly, profile);
	assembly.row_label = row_label;
	struct clickhouse_select stacks = { CLICKHOUSE_STACK_COLUMNS,
					    "SELECT * FROM $.stacks WHERE hash IN wanted",
					    &assembly.stacks };
	struct clickhouse_select locations = { CLICKHOUSE_LOCATION_COLUMNS,
					       "SELECT * FROM $.locations WHERE hash IN wanted",
					       &assembly.locations };
	SCOPED(rows_reply) stack_rows = { 0 };
	SCOPED(rows_reply) location_rows = { 0 };
	if (!fetch_sums(store, scope, survey, &assembly, error) ||
	    !fetch_rows(store, stacks, assembly_take_stack, &assembly, &stack_rows, error) ||
	    !fetch_rows(store, locations, assembly_take_location, &assembly, &location_rows, error))
		return false;
	assembly_finish(&assembly, survey->run);
	return true;
}

struct profile *fetch_profile(const char *url, struct load_span span, char *const *labels,
			      const char *row_label, GError **error)
{
	AUTO(address) address = address_parse(url, ADDRESS_TO_READ, error);
	SCOPED(scope) scope = { 0 };
	if (!address || !choose_scope(&scope, address, span, labels, error))
		return NULL;
	AUTO(http) http = http_new(address, NULL, error);
	AUTO(profile) profile = profile_new();
	struct clickhouse store = { .address = address, .http = http };
	struct survey survey;
	if (http && connect_to_any(&store, error) &&
	    survey_take(&store, &scope, profile, &survey, error) &&
	    fetch_costs(&store, &scope, &survey, row_label, profile, error) &&
	    fetch_gaps(&store, &scope, profile, error))
		return g_steal_pointer(&profile);
	g_prefix_error(error, "cannot read %s: ", address->name);
	return NULL;
}
