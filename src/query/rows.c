#include "query/rows.h"

#include "query/estimate.h"

bool rows_need_estimate(const struct query *query, enum view view, enum grouping by)
{
	bool arcs_will_do = query_call_data(query) == CALLS_AS_ARCS &&
			    !query_filters_stacks(query) &&
			    (view == VIEW_FLAT || grouping_is_by_lineage(by) ||
			     (view == VIEW_CALLERS && by == BY_FUNCTION));
	return !arcs_will_do && query_call_data(query) != CALLS_AS_STACKS;
}

void rows_prepare(struct query *query, enum view view, enum grouping by)
{
	bool finer_than_functions = by == BY_FILE || by == BY_LINE || by == BY_ADDRESS;
	if (rows_need_estimate(query, view, by))
		estimate_stacks(query, (finer_than_functions ? ESTIMATE_KEEP_LEAVES : 0) |
					       (view == VIEW_FLAT ? ESTIMATE_FOR_SUMS : 0));
}

struct rows *rows_new(struct query *query, enum view view, enum grouping by)
{
	rows_prepare(query, view, by);
	struct rows *rows = g_new0(struct rows, 1);
	rows->view = view;
	rows->stack_costs = summary_compute_costs(query, &rows->summary);
	rows->groups = groups_new(query->profile, by);
	rows->list = g_array_new(false, true, sizeof(struct cost_row));
	return rows;
}

void rows_free(struct rows *rows)
{
	groups_free(rows->groups);
	g_array_unref(rows->list);
	g_free(rows->rss);
	g_free(rows->stack_costs);
	g_free(rows);
}

const struct rss_span *rows_find_rss(const struct rows *rows, const struct cost_row *row)
{
	uint32_t process = groups_get(rows->groups, row->group)->owner;
	return rows->rss && rows->rss[process].highest ? &rows->rss[process] : NULL;
}

static void add_idle_processes(struct rows *rows, const struct query *query)
{
	const struct profile *profile = query->profile;
	g_autofree bool *is_listed = g_new0(bool, profile_count(profile, PROFILE_PROCESSES));
	for (size_t i = 0; i < rows->list->len; i++)
		is_listed[groups_get(rows->groups, rows_get(rows, i)->group)->owner] = true;
	table_for_each(id, &profile->tables[PROFILE_THREADS]) {
		uint32_t process = profile_thread(profile, id)->process;
		if (is_listed[process] || !rows->rss[process].highest ||
		    !query_keeps_thread(query, id))
			continue;
		is_listed[process] = true;
		struct cost_row row = { .group = groups_of_owner(rows->groups, id) };
		g_array_append_val(rows->list, row);
	}
}

void rows_add_rss(struct rows *rows, const struct query *query, bool with_idle)
{
	rows->rss = rss_find_spans(query);
	if (rows->rss && with_idle)
		add_idle_processes(rows, query);
	for (size_t i = 0; i < rows->list->len; i++) {
		const struct rss_span *span = rows_find_rss(rows, rows_get(rows, i));
		rows_get(rows, i)->rss_growth = span ? rss_growth(span) : 0;
	}
}

static int descending(int64_t a, int64_t b)
{
	return (a < b) - (a > b);
}

/* What shrank matters as much as what grew. */
static int larger_first(int64_t a, int64_t b)
{
	return descending(cost_size(a), cost_size(b));
}

int rows_compare(const struct cost_row *a, const struct cost_row *b, const struct groups *groups,
		 enum row_order order)
{
	int result = 0;
	if (order == ORDER_CALLS)
		result = descending(a->calls, b->calls);
	else if (order == ORDER_RSS_GROWTH)
		result = descending(a->rss_growth, b->rss_growth);
	else if (order == ORDER_TOTAL)
		result = larger_first(a->total, b->total);
	if (order != ORDER_NAME) {
		result = result ? result : larger_first(a->self, b->self);
		result = result ? result : larger_first(a->total, b->total);
	}
	return result ? result
		      : groups_compare(groups_get(groups, a->group), groups_get(groups, b->group));
}

struct ordering {
	const struct groups *groups;
	enum row_order order;
};

static int compare_in_order(const void *a, const void *b, void *data)
{
	const struct ordering *ordering = data;
	return rows_compare(a, b, ordering->groups, ordering->order);
}

size_t rows_limit_list(GArray *list, const struct groups *groups, const struct row_limits *limits)
{
	/* Even in a list by name, the rows that are kept are the costliest. */
	struct ordering ordering = { groups,
				     limits->order == ORDER_NAME ? ORDER_SELF : limits->order };
	g_array_sort_with_data(list, compare_in_order, &ordering);

	size_t count = 0;
	int64_t accumulated = 0;
	for (size_t i = 0; i < list->len; i++) {
		struct cost_row row = g_array_index(list, struct cost_row, i);
		if (limits->max_count && count == limits->max_count)
			break;
		if (limits->cumulative &&
		    share_reaches(accumulated, limits->whole, limits->cumulative))
			break;
		int64_t cost = limits->order == ORDER_TOTAL ? row.total : row.self;
		if (!share_reaches(cost, limits->whole, limits->min_share))
			continue;
		cost_add(&accumulated, cost_size(row.role == ROW_PLAIN ? row.self : row.total));
		g_array_index(list, struct cost_row, count++) = row;
	}
	size_t dropped = list->len - count;
	g_array_set_size(list, count);

	ordering.order = limits->order;
	if (limits->order == ORDER_NAME)
		g_array_sort_with_data(list, compare_in_order, &ordering);
	return dropped;
}

void rows_limit(struct rows *rows, const struct row_limits *limits)
{
	struct row_limits own = *limits;
	own.whole = rows->summary.magnitude;
	rows->hidden += rows_limit_list(rows->list, rows->groups, &own);
}
