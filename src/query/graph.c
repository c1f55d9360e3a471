#include "query/graph.h"

#include "query/scan.h"

int64_t *query_arc_costs(const struct query *query)
{
	const struct profile *profile = query->profile;
	int64_t *costs = g_new0(int64_t, profile_count(profile, PROFILE_ARCS));
	table_for_each(id, &profile->tables[PROFILE_ARC_COSTS]) {
		const struct arc_cost *cost = profile_arc_cost(profile, id);
		if (cost->metric == query->metric && query_keeps_arc(query, cost->arc))
			cost_add(&costs[cost->arc], cost->value);
	}
	return costs;
}

static struct call_edge *add_edge(struct call_graph *graph, uint32_t caller, uint32_t callee,
				  int64_t cost, bool recursive)
{
	struct call_edge key = { .caller = caller, .callee = callee };
	struct call_edge *edge = call_graph_edge(graph, table_intern(&graph->edges, &key));
	recursive |= caller == callee;
	edge->recursive |= recursive;
	graph->has_recursion |= recursive;
	cost_add(recursive ? &edge->recursive_cost : &edge->cost, cost);
	return edge;
}

/* Passes `cost` through the inlined calls at `location`, and returns the innermost function. */
static uint32_t add_inlined_edges(struct call_graph *graph, struct groups *groups,
				  uint32_t location, int64_t cost)
{
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	size_t count = groups_of_location(groups, location, chain);
	for (size_t i = 1; i < count; i++)
		add_edge(graph, chain[i], chain[i - 1], cost, false)->inlined = true;
	return chain[0];
}

static void add_arcs(struct call_graph *graph, const struct query *query, struct groups *groups)
{
	g_autofree int64_t *costs = query_arc_costs(query);
	table_for_each(id, &query->profile->tables[PROFILE_ARCS]) {
		const struct arc *arc = profile_arc(query->profile, id);
		if (!query_keeps_arc(query, id))
			continue;
		uint32_t caller = add_inlined_edges(graph, groups, arc->caller, costs[id]);
		struct call_edge *edge =
			add_edge(graph, caller, groups_outermost(groups, arc->callee), costs[id],
				 arc->flags & ARC_RECURSIVE);
		cost_add(&edge->calls, arc->calls);
	}
}

static void add_self_costs(struct call_graph *graph, const struct query *query,
			   struct groups *groups)
{
	g_autofree int64_t *costs = query_costs(query, query->metric, SAMPLE_STACK);
	g_autoptr(GArray) vertices = g_array_new(false, true, sizeof(struct call_vertex));
	for (uint32_t id = 0; id < profile_count(query->profile, PROFILE_STACKS); id++) {
		if (!costs[id])
			continue;
		uint32_t location = profile_stack(query->profile, id)->location;
		uint32_t group = add_inlined_edges(graph, groups, location, costs[id]);
		g_array_set_size(vertices, groups->table.count);
		cost_add(&g_array_index(vertices, struct call_vertex, group).self, costs[id]);
	}
	graph->vertex_count = groups->table.count;
	graph->vertices = g_array_steal(g_array_set_size(vertices, graph->vertex_count), NULL);
}

static void add_totals(struct call_graph *graph)
{
	g_autofree int64_t *entered = g_new0(int64_t, graph->vertex_count);
	table_for_each(id, &graph->edges) {
		const struct call_edge *edge = call_graph_edge(graph, id);
		cost_add(&graph->vertices[edge->caller].total, edge->cost);
		cost_add(&graph->vertices[edge->caller].total, edge->recursive_cost);
		cost_subtract(&graph->vertices[edge->callee].total, edge->recursive_cost);
		cost_add(&entered[edge->callee], edge->cost);
	}
	for (uint32_t id = 1; id < graph->vertex_count; id++) {
		struct call_vertex *vertex = &graph->vertices[id];
		cost_add(&vertex->total, vertex->self);
		int64_t unaccounted = vertex->total;
		cost_subtract(&unaccounted, entered[id]);
		if (unaccounted > 0)
			add_edge(graph, 0, id, unaccounted, false);
	}
}

static int compare_costs(const void *left, const void *right, void *graph)
{
	int64_t a = call_graph_edge(graph, *(const uint32_t *)left)->cost;
	int64_t b = call_graph_edge(graph, *(const uint32_t *)right)->cost;
	return (a < b) - (a > b);
}

static void index_edges(struct call_graph *graph, const uint32_t *by_cost, struct edge_index *index)
{
	bool outgoing = index == &graph->outgoing;
	index->starts = g_new0(uint32_t, graph->vertex_count + 2);
	index->ids = g_new(uint32_t, graph->edges.count);
	table_for_each(id, &graph->edges) {
		const struct call_edge *edge = call_graph_edge(graph, id);
		index->starts[(outgoing ? edge->caller : edge->callee) + 2]++;
	}
	for (uint32_t i = 2; i < graph->vertex_count + 2; i++)
		index->starts[i] += index->starts[i - 1];
	table_for_each(i, &graph->edges) {
		const struct call_edge *edge = call_graph_edge(graph, by_cost[i]);
		index->ids[index->starts[(outgoing ? edge->caller : edge->callee) + 1]++] =
			by_cost[i];
	}
}

static void add_indexes(struct call_graph *graph)
{
	g_autofree uint32_t *by_cost = g_new(uint32_t, graph->edges.count);
	table_for_each(id, &graph->edges)
		by_cost[id] = id;
	qsort_r(by_cost + 1, graph->edges.count - 1, sizeof(*by_cost), compare_costs, graph);
	index_edges(graph, by_cost, &graph->outgoing);
	index_edges(graph, by_cost, &graph->incoming);
}

/* Returns the vertices in the post-order of a depth-first search. */
static uint32_t *finish_order(struct call_graph *graph)
{
	uint32_t count = graph->vertex_count;
	uint32_t *order = g_new0(uint32_t, count);
	g_autofree uint32_t *next_edge =
		g_memdup2(graph->outgoing.starts, count * sizeof(uint32_t));
	g_autofree uint32_t *path = g_new(uint32_t, count);
	g_autofree bool *seen = g_new0(bool, count);
	uint32_t finished = 0;
	for (uint32_t start = 0; start < count; start++) {
		size_t depth = !seen[start];
		path[0] = start;
		while (depth) {
			uint32_t vertex = path[depth - 1];
			seen[vertex] = true;
			if (next_edge[vertex] == graph->outgoing.starts[vertex + 1]) {
				graph->vertices[vertex].finished = finished;
				order[finished++] = vertex;
				depth--;
				continue;
			}
			uint32_t edge = graph->outgoing.ids[next_edge[vertex]++];
			if (!seen[call_graph_edge(graph, edge)->callee])
				path[depth++] = call_graph_edge(graph, edge)->callee;
		}
	}
	return order;
}

/* Kosaraju's algorithm. A cycle is known by one of its vertices, plus one. */
static void find_cycles(struct call_graph *graph)
{
	g_autofree uint32_t *order = finish_order(graph);
	g_autofree uint32_t *pending = g_new(uint32_t, graph->vertex_count);
	const struct edge_index *incoming = &graph->incoming;
	for (uint32_t i = graph->vertex_count; i--;) {
		if (graph->vertices[order[i]].cycle)
			continue;
		graph->vertices[order[i]].cycle = order[i] + 1;
		pending[0] = order[i];
		for (size_t count = 1; count;) {
			uint32_t vertex = pending[--count];
			for (uint32_t e = incoming->starts[vertex];
			     e < incoming->starts[vertex + 1]; e++) {
				uint32_t caller = call_graph_edge(graph, incoming->ids[e])->caller;
				if (graph->vertices[caller].cycle)
					continue;
				graph->vertices[caller].cycle = order[i] + 1;
				pending[count++] = caller;
			}
		}
	}
}

struct cycle {
	int64_t total; /* nothing enters a cycle twice, so this is exact */
	bool closed;   /* it has more than one function */
	bool marked;   /* its arcs tell which calls were recursive */
	bool inlined;  /* it has inlined calls, which do not tell */
};

static struct cycle *measure_cycles(const struct call_graph *graph)
{
	struct cycle *cycles = g_new0(struct cycle, graph->vertex_count + 1);
	for (uint32_t id = 1; id < graph->vertex_count; id++)
		cost_add(&cycles[graph->vertices[id].cycle].total, graph->vertices[id].self);
	table_for_each(id, &graph->edges) {
		const struct call_edge *edge = call_graph_edge(graph, id);
		struct cycle *cycle = &cycles[graph->vertices[edge->caller].cycle];
		if (cycle != &cycles[graph->vertices[edge->callee].cycle]) {
			cost_add(&cycle->total, edge->cost);
			cost_add(&cycle->total, edge->recursive_cost);
		} else if (edge->caller != edge->callee) {
			cycle->closed = true;
			cycle->marked |= edge->recursive;
			cycle->inlined |= edge->inlined;
		}
	}
	return cycles;
}

/* Where recursive calls are not marked they count many times, but never above their cycle. */
static void limit_to_cycles(struct call_graph *graph)
{
	g_autofree struct cycle *cycles = measure_cycles(graph);
	for (uint32_t id = 1; id < graph->vertex_count; id++) {
		struct call_vertex *vertex = &graph->vertices[id];
		const struct cycle *cycle = &cycles[vertex->cycle];
		if (!cycle->closed)
			continue;
		graph->has_recursion = true;
		graph->upper_bounds |=
			!cycle->marked || cycle->inlined || vertex->total > cycle->total;
		vertex->total = MAX(MIN(vertex->total, cycle->total), vertex->self);
	}
}

/* Another tool's calls need not agree with its self costs. Where some are negative, none is a
 * share. */
static void warn_of_excess(const struct call_graph *graph, struct profile *profile)
{
	int64_t whole = 0, largest = 0;
	for (uint32_t id = 0; id < graph->vertex_count; id++) {
		if (graph->vertices[id].self < 0)
			return;
		cost_add(&whole, graph->vertices[id].self);
		largest = MAX(largest, graph->vertices[id].total);
	}
	const char *warning =
		"some totals are above 100%: the file's calls cost more than all its functions "
		"together, so it lacks self costs or counts calls twice";
	if (largest > whole &&
	    !g_ptr_array_find_with_equal_func(profile->warnings, warning, g_str_equal, NULL))
		profile_warn(profile, "%s", warning);
}

struct call_graph *call_graph_new(const struct query *query, struct groups *groups)
{
	struct call_graph *graph = g_new0(struct call_graph, 1);
	table_init(&graph->edges, sizeof(struct call_edge), offsetof(struct call_edge, cost));
	add_arcs(graph, query, groups);
	add_self_costs(graph, query, groups);
	add_totals(graph);
	add_indexes(graph);
	find_cycles(graph);
	limit_to_cycles(graph);
	if (profile_has_trait(query->profile, RUN_IS_IMPORTED))
		warn_of_excess(graph, query->profile);
	return graph;
}

void call_graph_free(struct call_graph *graph)
{
	table_deinit(&graph->edges);
	g_free(graph->vertices);
	g_free(graph->outgoing.starts);
	g_free(graph->outgoing.ids);
	g_free(graph->incoming.starts);
	g_free(graph->incoming.ids);
	g_free(graph);
}
