#include "compat/igprof/graph.h"

#include <string.h>

#include "text/text.h"

static void add_nodes(struct igprof_graph *graph)
{
	const struct igprof_tree *tree = graph->tree;
	g_autofree uint32_t *functions = g_new0(uint32_t, tree->nodes.count);
	table_for_each(id, &tree->nodes) {
		const struct igprof_node *node = igprof_node(tree, id);
		struct igprof_function key = { .name = node->name,
					       .level = node->level,
					       .depth = node->depth };
		functions[id] = table_intern(&graph->functions, &key);
		struct igprof_function *function = igprof_function(graph, functions[id]);
		function->depth = MIN(function->depth, node->depth);
		function->paths++;
		igprof_cost_add(&function->self, &node->self, tree->rule);
		igprof_cost_add(&function->total, &node->total, tree->rule);
		if (!node->parent)
			continue;
		struct igprof_edge ends = { .caller = functions[node->parent],
					    .callee = functions[id] };
		struct igprof_edge *edge =
			table_row(&graph->edges, table_intern(&graph->edges, &ends));
		edge->paths++;
		igprof_cost_add(&edge->cost, &node->total, tree->rule);
	}
}

static void describe_functions(struct igprof_graph *graph)
{
	table_for_each(id, &graph->functions) {
		struct igprof_function *function = igprof_function(graph, id);
		function->label = igprof_tree_label(graph->tree, function->name, function->level);
		function->file =
			text_printable(igprof_name(graph->tree->names, function->name)->file);
		function->listed =
			igprof_net(function->total.values) || igprof_net(function->self.values);
		function->callers = g_ptr_array_new();
		function->callees = g_ptr_array_new();
	}
	/* Against a baseline, a function's total may stay while cost moves between its callers. */
	table_for_each(id, &graph->edges) {
		struct igprof_edge *edge = table_row(&graph->edges, id);
		if (!igprof_net(edge->cost.values))
			continue;
		struct igprof_function *caller = igprof_function(graph, edge->caller);
		struct igprof_function *callee = igprof_function(graph, edge->callee);
		g_ptr_array_add(caller->callees, edge);
		g_ptr_array_add(callee->callers, edge);
		caller->listed = callee->listed = true;
	}
}

static int compare_ranks(const void *left, const void *right)
{
	const struct igprof_function *a = *(void *const *)left, *b = *(void *const *)right;
	uint64_t first = igprof_magnitude(&a->total), second = igprof_magnitude(&b->total);
	if (first != second)
		return first > second ? -1 : 1;
	if (a->depth != b->depth)
		return a->depth < b->depth ? -1 : 1;
	return strcmp(a->label, b->label);
}

static int compare_values(const struct igprof_cost *left, const struct igprof_cost *right)
{
	int64_t a = igprof_net(left->values), b = igprof_net(right->values);
	return (a > b) - (a < b);
}

static int compare_callers(const void *left, const void *right, void *graph)
{
	const struct igprof_edge *a = *(void *const *)left, *b = *(void *const *)right;
	const struct igprof_function *first = igprof_function(graph, a->caller);
	const struct igprof_function *second = igprof_function(graph, b->caller);
	int order =
		compare_values(&a->cost, &b->cost) ?: compare_values(&first->total, &second->total);
	return order ?: strcmp(first->label, second->label);
}

static int compare_callees(const void *left, const void *right, void *graph)
{
	const struct igprof_edge *a = *(void *const *)left, *b = *(void *const *)right;
	const struct igprof_function *first = igprof_function(graph, a->callee);
	const struct igprof_function *second = igprof_function(graph, b->callee);
	int order =
		compare_values(&b->cost, &a->cost) ?: compare_values(&second->total, &first->total);
	return order ?: strcmp(first->label, second->label);
}

static void rank(struct igprof_graph *graph)
{
	table_for_each(id, &graph->functions) {
		struct igprof_function *function = igprof_function(graph, id);
		g_ptr_array_sort_with_data(function->callers, compare_callers, graph);
		g_ptr_array_sort_with_data(function->callees, compare_callees, graph);
		if (function->listed)
			g_ptr_array_add(graph->ranking, function);
	}
	g_ptr_array_sort(graph->ranking, compare_ranks);
	for (uint32_t i = 0; i < graph->ranking->len; i++)
		((struct igprof_function *)graph->ranking->pdata[i])->rank = i + 1;
}

struct igprof_graph *igprof_graph_new(const struct igprof_tree *tree, bool relative)
{
	struct igprof_graph *graph = g_new0(struct igprof_graph, 1);
	graph->tree = tree;
	graph->relative = relative;
	graph->ranking = g_ptr_array_new();
	table_init(&graph->functions, sizeof(struct igprof_function),
		   offsetof(struct igprof_function, depth));
	table_init(&graph->edges, sizeof(struct igprof_edge), offsetof(struct igprof_edge, paths));
	add_nodes(graph);
	describe_functions(graph);
	rank(graph);
	return graph;
}

void igprof_graph_free(struct igprof_graph *graph)
{
	table_for_each(id, &graph->functions) {
		struct igprof_function *function = igprof_function(graph, id);
		g_free(function->label);
		g_free(function->file);
		g_ptr_array_unref(function->callers);
		g_ptr_array_unref(function->callees);
	}
	table_deinit(&graph->functions);
	table_deinit(&graph->edges);
	g_ptr_array_unref(graph->ranking);
	g_free(graph);
}

double igprof_graph_percent(const struct igprof_graph *graph, const struct igprof_cost *cost)
{
	int64_t part = igprof_net(cost->values);
	int64_t whole = graph->relative ? cost->values[IGPROF_BASELINE]
					: igprof_graph_whole(graph)->values[IGPROF_CURRENT];
	if (!whole)
		return graph->relative && part ? INFINITY : 0;
	return 100 * (double)part / (double)whole;
}

int64_t igprof_graph_children(const struct igprof_graph *graph,
			      const struct igprof_function *function)
{
	if (graph->tree->rule == METRIC_MAXIMUM) {
		const struct igprof_edge *largest =
			function->callees->len ? function->callees->pdata[0] : NULL;
		return largest ? igprof_net(largest->cost.values) : 0;
	}
	int64_t children = igprof_net(function->total.values);
	cost_subtract(&children, igprof_net(function->self.values));
	return children;
}
