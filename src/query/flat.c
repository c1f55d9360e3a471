/* The flat view: one row for each group, with its self cost and its total. */
#include "query/graph.h"
#include "query/interpreters.h"
#include "query/rows.h"
#include "query/scan.h"
#include "query/tree.h"

/* Until the view is finished, the list has a row for each group, at the group's id. */
static struct cost_row *row_of(struct rows *rows, uint32_t group)
{
	if (group >= rows->list->len)
		g_array_set_size(rows->list, rows->groups->table.count);
	return rows_get(rows, group);
}

static void add_owners(struct rows *rows, const struct query *query)
{
	enum sample_column column = groups_owner_column(rows->groups);
	g_autofree int64_t *costs = query_costs(query, query->metric, column);
	for (uint32_t id = 0; id < query_id_count(query, column); id++) {
		if (!costs[id])
			continue;
		struct cost_row *row = row_of(rows, groups_of_owner(rows->groups, id));
		row->self = metric_combine(query_rule(query), row->self, costs[id]);
		row->total = row->self;
	}
}

static bool add_stacks(struct rows *rows, const struct query *query, GError **error)
{
	AUTO(call_tree)
	tree = call_tree_from_costs(query, rows->stack_costs, rows->groups, TREE_UNMERGED, error);
	if (!tree)
		return false;
	g_autofree uint32_t *active = g_new0(uint32_t, rows->groups->table.count);
	for (struct tree_walk walk = { 0 }; tree_walk_next(tree, &walk);) {
		const struct call_node *node = call_tree_node(tree, walk.node);
		if (walk.leaving) {
			active[node->group]--;
			continue;
		}
		/* A stack that was cut before its first frame ran somewhere unknown. */
		bool cut = node->group == GROUP_CUT;
		struct cost_row *row = row_of(rows, cut ? GROUP_UNKNOWN : node->group);
		row->self = metric_combine(tree->rule, row->self, node->self);
		if (!active[node->group]++)
			row->total = metric_combine(tree->rule, row->total,
						    cut ? node->self : node->total);
	}
	return true;
}

static void add_functions(struct rows *rows, const struct query *query)
{
	AUTO(call_graph) graph = call_graph_new(query, rows->groups);
	for (uint32_t group = 1; group < graph->vertex_count; group++) {
		row_of(rows, group)->self = graph->vertices[group].self;
		row_of(rows, group)->total = graph->vertices[group].total;
	}
	rows->upper_bounds = graph->upper_bounds;
}

/* What one function spends in, or calls from, one line, address, file or image. */
struct piece {
	uint32_t group;
	uint32_t function;
	int64_t cost;
};

struct piecer {
	struct groups *groups;
	struct groups *functions;
	struct table pieces;
};

/* Adds to each group at `location` but `except`, and returns the innermost. */
static uint32_t add_to_pieces(struct piecer *piecer, uint32_t location, int64_t cost,
			      uint32_t except)
{
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	size_t count = groups_of_location(piecer->groups, location, chain);
	for (size_t i = 0; i < count; i++) {
		if (chain[i] == except || (i && chain[i] == chain[i - 1]))
			continue;
		struct piece key = { chain[i], groups_outermost(piecer->functions, location), 0 };
		struct piece *piece =
			table_row(&piecer->pieces, table_intern(&piecer->pieces, &key));
		cost_add(&piece->cost, cost);
	}
	return chain[0];
}

/* Arcs tell which calls re-enter a function, but not which re-enter a line or an image. */
static void add_places(struct rows *rows, const struct query *query)
{
	const struct profile *profile = query->profile;
	bool spans_functions = rows->groups->by == BY_IMAGE || rows->groups->by == BY_FILE;
	AUTO(groups) functions = groups_new(query->profile, BY_FUNCTION);
	AUTO(call_graph) graph = call_graph_new(query, functions);
	struct piecer piecer = { .groups = rows->groups, .functions = functions };
	table_init(&piecer.pieces, sizeof(struct piece), offsetof(struct piece, cost));

	int64_t whole = 0;
	const int64_t *costs = rows->stack_costs;
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_STACKS); id++) {
		if (!costs[id])
			continue;
		uint32_t group =
			add_to_pieces(&piecer, profile_stack(profile, id)->location, costs[id], 0);
		cost_add(&row_of(rows, group)->self, costs[id]);
		cost_add(&whole, costs[id]);
	}
	g_autofree int64_t *arc_costs = query_arc_costs(query);
	table_for_each(id, &profile->tables[PROFILE_ARCS]) {
		const struct arc *arc = profile_arc(profile, id);
		if (arc_costs[id])
			add_to_pieces(&piecer, arc->caller, arc_costs[id],
				      spans_functions ? groups_outermost(rows->groups, arc->callee)
						      : 0);
	}
	table_for_each(id, &piecer.pieces) {
		const struct piece *piece = table_row(&piecer.pieces, id);
		struct cost_row *row = row_of(rows, piece->group);
		cost_add(&row->total, MIN(piece->cost, graph->vertices[piece->function].total));
		row->total = MIN(row->total, whole);
	}
	rows->upper_bounds = spans_functions || graph->has_recursion;
	table_deinit(&piecer.pieces);
}

static void add_calls(struct rows *rows, const struct query *query)
{
	table_for_each(id, &query->profile->tables[PROFILE_ARCS]) {
		const struct arc *arc = profile_arc(query->profile, id);
		if (query_keeps_arc(query, id))
			cost_add(&row_of(rows, groups_outermost(rows->groups, arc->callee))->calls,
				 arc->calls);
		rows->has_calls |= arc->calls != 0;
	}
}

/* Damage can leave a cost of a profile with arcs at the root of cut stacks, which is no row. */
static void move_cut_cost(struct rows *rows)
{
	struct cost_row *unknown = row_of(rows, GROUP_UNKNOWN);
	cost_add(&unknown->self, row_of(rows, GROUP_CUT)->self);
	cost_add(&unknown->total, row_of(rows, GROUP_CUT)->self);
}

static void drop_empty_rows(struct rows *rows)
{
	size_t count = 0;
	for (uint32_t group = 0; group < rows->list->len; group++) {
		struct cost_row row = *rows_get(rows, group);
		row.group = group;
		if (group != GROUP_CUT && (row.self || row.total || row.calls))
			*rows_get(rows, count++) = row;
	}
	g_array_set_size(rows->list, count);
}

static bool lacks_source(const struct groups *groups, uint32_t id)
{
	const struct group *group = groups_get(groups, id);
	return !group->kernel && (groups->by == BY_LINE ? !group->line : !*group->file);
}

static void add_sourceless(struct rows *rows)
{
	for (size_t i = 0; i < rows->list->len; i++) {
		if (lacks_source(rows->groups, rows_get(rows, i)->group))
			cost_add(&rows->sourceless, cost_size(rows_get(rows, i)->self));
	}
}

/* The line of a script explains all that it calls. */
static void add_sourceless_outside_scripts(struct rows *rows, const struct query *query)
{
	g_autofree bool *is_scripted = interpreters_find_scripted(query->profile);
	g_autofree int64_t *costs = query_costs(query, query->metric, SAMPLE_STACK);
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	table_for_each(id, &query->profile->tables[PROFILE_STACKS]) {
		if (!costs[id] || is_scripted[id])
			continue;
		groups_of_location(rows->groups, profile_stack(query->profile, id)->location,
				   chain);
		if (lacks_source(rows->groups, chain[0]))
			cost_add(&rows->sourceless, cost_size(costs[id]));
	}
}

struct rows *rows_flat(struct query *query, enum grouping by, GError **error)
{
	AUTO(rows) rows = rows_new(query, VIEW_FLAT, by);
	bool from_arcs = query_call_data(query) == CALLS_AS_ARCS;
	if (grouping_is_by_owner(by))
		add_owners(rows, query);
	else if (from_arcs && by == BY_FUNCTION)
		add_functions(rows, query);
	else if (from_arcs)
		add_places(rows, query);
	else if (!add_stacks(rows, query, error))
		return NULL;
	if (by == BY_FUNCTION && !query_filters_stacks(query))
		add_calls(rows, query);
	move_cut_cost(rows);
	drop_empty_rows(rows);
	bool needs_sources =
		(by == BY_FILE || by == BY_LINE) && query_rule(query) != METRIC_MAXIMUM;
	if (needs_sources && interpreters_have_scripts(query->profile))
		add_sourceless_outside_scripts(rows, query);
	else if (needs_sources)
		add_sourceless(rows);
	return g_steal_pointer(&rows);
}
