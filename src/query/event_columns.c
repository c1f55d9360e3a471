#include "query/event_columns.h"

#include "profile/waits.h"

/* These are parts and sums of others. */
static const char *const derived_metrics[] = { "samples",	   "wall", "blocked", "runnable",
					       WAIT_CAUSED_METRIC, NULL };

static bool is_event(const struct metric *metric, enum event_choice choice)
{
	if (choice == EVENTS_NONE ||
	    (choice == EVENTS_BUT_WAITS && g_str_equal(metric->name, "wait")))
		return false;
	return metric->sampled && metric->rule == METRIC_SUM &&
	       !g_strv_contains(derived_metrics, metric->name);
}

static void add_column(struct event_columns *columns, const struct metric *metric,
		       const struct rows *own, struct rows *shown)
{
	GArray *costs = g_array_new(false, true, sizeof(struct column_cost));
	for (size_t i = 0; i < own->list->len; i++) {
		const struct cost_row *row = rows_get(own, i);
		uint32_t group = own == shown ? row->group
					      : table_intern(&shown->groups->table,
							     groups_get(own->groups, row->group));
		g_array_set_size(costs, MAX(costs->len, group + 1));
		g_array_index(costs, struct column_cost, group) =
			(struct column_cost){ row->self, row->total };
	}
	columns->names[columns->count] = metric->name;
	columns->units[columns->count] = metric->unit;
	columns->totals[columns->count] = own->summary.total;
	columns->costs[columns->count++] = costs;
}

static void add_missing_rows(const struct event_columns *columns, struct rows *rows)
{
	table_for_each(group, &rows->groups->table) {
		bool is_in_others = false;
		for (size_t i = 1; i < columns->count; i++)
			is_in_others |= event_columns_get(columns, i, group).total != 0;
		struct column_cost own = event_columns_get(columns, 0, group);
		if (is_in_others && !own.self && !own.total)
			g_array_append_vals(rows->list, &(struct cost_row){ .group = group }, 1);
	}
}

struct event_columns *event_columns_new(struct query *query, struct rows *rows,
					enum event_choice choice)
{
	const struct profile *profile = query->profile;
	size_t event_count = 0;
	table_for_each(id, &profile->tables[PROFILE_METRICS])
		event_count += is_event(profile_metric(profile, id), choice);
	if (event_count < 2 || !(profile_first_run(profile)->traits & RUN_SAMPLES_EVENTS))
		return NULL;
	struct event_columns *columns = g_new0(struct event_columns, 1);
	uint32_t own = query->metric;
	add_column(columns, profile_metric(profile, own), rows, rows);
	table_for_each(id, &profile->tables[PROFILE_METRICS]) {
		if (id == own || !is_event(profile_metric(profile, id), choice) ||
		    columns->count == EVENT_COLUMNS_MAX)
			continue;
		query->metric = id;
		AUTO(rows) other = rows_flat(query, rows->groups->by, NULL);
		if (other)
			add_column(columns, profile_metric(profile, id), other, rows);
	}
	query->metric = own;
	add_missing_rows(columns, rows);
	return columns;
}

void event_columns_free(struct event_columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		g_array_unref(columns->costs[i]);
	g_free(columns);
}

struct column_cost event_columns_get(const struct event_columns *columns, size_t column,
				     uint32_t group)
{
	const GArray *costs = columns->costs[column];
	return group < costs->len ? g_array_index(costs, struct column_cost, group)
				  : (struct column_cost){ 0 };
}

static double largest_share(const struct event_columns *columns, const struct cost_row *row)
{
	double largest = 0;
	for (size_t i = 0; i < columns->count; i++)
		largest = MAX(largest, share_of(event_columns_get(columns, i, row->group).self,
						columns->totals[i]));
	return largest;
}

static int by_largest_share(const void *left, const void *right, void *columns)
{
	double a = largest_share(columns, left), b = largest_share(columns, right);
	return (a < b) - (a > b);
}

void event_columns_choose_rows(const struct event_columns *columns, struct rows *rows, size_t count)
{
	rows_limit(rows, &(struct row_limits){ ORDER_SELF });
	g_array_sort_with_data(rows->list, by_largest_share, (void *)columns);
	rows->hidden = rows->list->len - MIN(count, rows->list->len);
	g_array_set_size(rows->list, rows->list->len - rows->hidden);
}
