#include "fleet/fetch.h"

#include "fleet/assembly.h"
#include "fleet/clickhouse_tables.h"
#include "fleet/survey.h"
#include "profile/wall_clock.h"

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

/* A row's arrays are unfolded side by side, with zeros for a metric that it lacks. */
static char *write_sums_query(const struct profile *profile, const struct scope *scope,
			      bool has_replays, GString *columns)
{
	g_autoptr(GString) sums = g_string_new(NULL);
	g_autoptr(GString) arrays = g_string_new(NULL);
	uint32_t count = profile_count(profile, PROFILE_METRICS);
	g_string_assign(columns, "stack");
	for (uint32_t id = 1; id <= count; id++) {
		struct metric metric = id < count
					       ? *profile_metric(profile, id)
					       : (struct metric){ .name = CLICKHOUSE_COUNT_METRIC };
		g_string_append_printf(columns, ", total%u", id);
		g_string_append_printf(sums, ", %s(cost%u) AS total%u",
				       metric.rule == METRIC_MAXIMUM ? "max" : "sum", id, id);
		g_string_append(arrays, ", arrayResize(costs[indexOf(metrics, ");
		clickhouse_quote(arrays, metric.name);
		g_string_append_printf(arrays, ")], length(stacks)) AS cost%u", id);
	}
	/* FINAL doubles the work, so it is kept for the rare rows that came twice. */
	return g_strdup_printf(
		"SELECT stack%s FROM $.samples%s ARRAY JOIN stacks AS stack%s PREWHERE %s GROUP BY stack",
		sums->str, has_replays ? " FINAL" : "", arrays->str, scope->samples);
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

static bool fetch_costs(const struct clickhouse *store, const struct scope *scope,
			const struct survey *survey, struct profile *profile, GError **error)
{
	SCOPED(assembly) assembly;
	assembly_init(&assembly, profile);
	g_autoptr(GString) columns = g_string_new(NULL);
	g_autofree char *sql = write_sums_query(profile, scope, survey->has_replays, columns);
	struct clickhouse_select sums = { columns->str, sql, NULL };
	struct clickhouse_select stacks = { CLICKHOUSE_STACK_COLUMNS,
					    "SELECT * FROM $.stacks WHERE hash IN wanted",
					    &assembly.sums };
	struct clickhouse_select locations = { CLICKHOUSE_LOCATION_COLUMNS,
					       "SELECT * FROM $.locations WHERE hash IN wanted",
					       &assembly.locations };
	SCOPED(rows_reply) sum_rows = { 0 };
	SCOPED(rows_reply) stack_rows = { 0 };
	SCOPED(rows_reply) location_rows = { 0 };
	if (!fetch_rows(store, sums, assembly_take_sum, &assembly, &sum_rows, error) ||
	    !fetch_rows(store, stacks, assembly_take_stack, &assembly, &stack_rows, error) ||
	    !fetch_rows(store, locations, assembly_take_location, &assembly, &location_rows, error))
		return false;
	assembly_finish(&assembly, survey->run);
	return true;
}

struct profile *fetch_profile(const char *url, struct load_span span, char *const *labels,
			      GError **error)
{
	AUTO(address) address = address_parse(url, ADDRESS_TO_READ, error);
	SCOPED(scope) scope = { 0 };
	if (!address || !choose_scope(&scope, address, span, labels, error))
		return NULL;
	AUTO(http) http = http_new(address, NULL, error);
	AUTO(profile) profile = profile_new();
	struct clickhouse store = { address, http, NULL };
	struct survey survey;
	if (http && connect_to_any(&store, error) &&
	    survey_take(&store, &scope, profile, &survey, error) &&
	    fetch_costs(&store, &scope, &survey, profile, error))
		return g_steal_pointer(&profile);
	g_prefix_error(error, "cannot read %s: ", address->name);
	return NULL;
}
