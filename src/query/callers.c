/* The callers view: for each function that a name picks, who calls it and what it calls. */
#include "query/graph.h"
#include "query/names.h"
#include "query/rows.h"
#include "query/tree.h"

/* A pair of groups that touches a subject. With no caller, it is the subject as a whole. */
struct link {
	uint32_t caller;
	uint32_t callee;
	/* not in the key */
	struct cost_row costs;
	uint32_t active; /* how often it is on the path of the walk */
};

static struct link *link_between(struct table *links, uint32_t caller, uint32_t callee)
{
	struct link key = { .caller = caller, .callee = callee };
	return table_row(links, table_intern(links, &key));
}

static void visit_link(struct link *link, const struct call_tree *tree,
		       const struct tree_walk *walk)
{
	const struct call_node *node = call_tree_node(tree, walk->node);
	if (walk->leaving) {
		link->active--;
		return;
	}
	link->costs.self = metric_combine(tree->rule, link->costs.self, node->self);
	if (!link->active++)
		link->costs.total = metric_combine(tree->rule, link->costs.total, node->total);
}

static bool *find_subjects(const struct groups *groups, const char *name, GError **error)
{
	if (name)
		return names_find(groups, name, error);
	bool *all = g_new0(bool, groups->table.count);
	table_for_each(group, &groups->table)
		all[group] = true;
	return all;
}

/* For each node, whether it or one below it is a subject. Walking the others is most of the cost.
 */
static bool *find_leads(const struct call_tree *tree, const bool *subjects)
{
	bool *leads = g_new0(bool, tree->nodes.count);
	for (uint32_t id = tree->nodes.count - 1; id; id--) {
		const struct call_node *node = call_tree_node(tree, id);
		if (leads[id] || subjects[node->group])
			leads[id] = leads[node->parent] = true;
	}
	return leads;
}

static bool link_stacks(struct rows *rows, const struct query *query, const char *name,
			struct table *links, GError **error)
{
	AUTO(call_tree)
	tree = call_tree_from_costs(query, rows->stack_costs, rows->groups, TREE_UNMERGED, error);
	g_autofree bool *subjects = tree ? find_subjects(rows->groups, name, error) : NULL;
	if (!subjects)
		return false;
	g_autofree bool *leads = find_leads(tree, subjects);
	for (struct tree_walk walk = { 0 }; tree_walk_next(tree, &walk);) {
		const struct call_node *node = call_tree_node(tree, walk.node);
		uint32_t caller = call_tree_node(tree, node->parent)->group;
		if (subjects[node->group])
			visit_link(link_between(links, 0, node->group), tree, &walk);
		if (caller && (subjects[node->group] || subjects[caller]))
			visit_link(link_between(links, caller, node->group), tree, &walk);
		else if (!leads[walk.node])
			walk.leaving = true;
	}
	return true;
}

static bool link_arcs(struct rows *rows, const struct query *query, const char *name,
		      struct table *links, GError **error)
{
	AUTO(call_graph) graph = call_graph_new(query, rows->groups);
	g_autofree bool *subjects = find_subjects(rows->groups, name, error);
	if (!subjects)
		return false;
	for (uint32_t group = 1; group < graph->vertex_count; group++) {
		if (subjects[group])
			link_between(links, 0, group)->costs = (struct cost_row){
				.self = graph->vertices[group].self,
				.total = graph->vertices[group].total,
			};
	}
	table_for_each(id, &graph->edges) {
		const struct call_edge *edge = call_graph_edge(graph, id);
		if (!edge->caller || !(subjects[edge->caller] || subjects[edge->callee]))
			continue;
		int64_t most = MIN(graph->vertices[edge->caller].total,
				   graph->vertices[edge->callee].total);
		link_between(links, edge->caller, edge->callee)->costs = (struct cost_row){
			.self_unknown = true,
			.recursive = edge->recursive,
			.total = MIN(edge->cost, most),
			.calls = edge->calls,
		};
		if (subjects[edge->callee])
			cost_add(&link_between(links, 0, edge->callee)->costs.calls, edge->calls);
		rows->has_calls |= edge->calls != 0;
	}
	rows->upper_bounds = graph->upper_bounds;
	return true;
}

static void append_row(GArray **list, const struct link *link, enum row_role role)
{
	struct cost_row row = link->costs;
	row.role = role;
	row.group = role == ROW_CALLER ? link->caller : link->callee;
	row.subject = role == ROW_CALLEE ? link->caller : link->callee;
	if (!*list)
		*list = g_array_new(false, false, sizeof(row));
	g_array_append_val(*list, row);
}

static void add_neighbours(struct rows *rows, GArray *list, const struct cost_row *subject,
			   struct row_limits limits)
{
	if (!list)
		return;
	/* Callers that grew and shrank may cancel in the subject. */
	int64_t sizes = 0;
	bool any_negative = false;
	for (size_t i = 0; i < list->len; i++) {
		cost_add(&sizes, cost_size(g_array_index(list, struct cost_row, i).total));
		any_negative |= g_array_index(list, struct cost_row, i).total < 0;
	}
	limits.whole = any_negative ? MAX(sizes, cost_size(subject->total)) : subject->total;
	rows->hidden += rows_limit_list(list, rows->groups, &limits);
	g_array_append_vals(rows->list, list->data, list->len);
}

static void add_sections(struct rows *rows, const struct table *links,
			 const struct row_limits *limits)
{
	uint32_t count = rows->groups->table.count;
	g_autofree GArray **callers = g_new0(GArray *, count);
	g_autofree GArray **callees = g_new0(GArray *, count);
	g_autoptr(GArray) subjects = g_array_new(false, false, sizeof(struct cost_row));
	table_for_each(id, links) {
		const struct link *link = table_row(links, id);
		if (!link->caller) {
			append_row(&subjects, link, ROW_SUBJECT);
			continue;
		}
		append_row(&callers[link->callee], link, ROW_CALLER);
		append_row(&callees[link->caller], link, ROW_CALLEE);
	}
	struct row_limits of_subjects = { .order = ORDER_TOTAL, .max_count = limits->max_count };
	rows->hidden += rows_limit_list(subjects, rows->groups, &of_subjects);
	for (size_t i = 0; i < subjects->len; i++) {
		const struct cost_row *subject = &g_array_index(subjects, struct cost_row, i);
		add_neighbours(rows, callers[subject->group], subject, *limits);
		g_array_append_vals(rows->list, subject, 1);
		add_neighbours(rows, callees[subject->group], subject, *limits);
	}
	for (uint32_t group = 0; group < count; group++) {
		g_clear_pointer(&callers[group], g_array_unref);
		g_clear_pointer(&callees[group], g_array_unref);
	}
}

struct rows *rows_callers(struct query *query, enum grouping by, const char *name,
			  const struct row_limits *limits, GError **error)
{
	AUTO(rows) rows = rows_new(query, VIEW_CALLERS, by);
	SCOPED(table) links;
	table_init(&links, sizeof(struct link), offsetof(struct link, costs));
	bool from_arcs = query_call_data(query) == CALLS_AS_ARCS;
	if (!(from_arcs ? link_arcs : link_stacks)(rows, query, name, &links, error))
		return NULL;
	add_sections(rows, &links, limits);
	return g_steal_pointer(&rows);
}
