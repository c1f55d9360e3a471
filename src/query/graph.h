/*
 * The call graph of a profile that has call arcs in place of stacks. Its vertices are groups of
 * functions, and an inlined call is an edge like any other.
 *
 * All of a function's activations together cost its self cost plus its calls. The nested ones cost
 * what the recursive arcs into it cost, so the difference counts recursion once.
 */
#pragma once

#include "query/groups.h"
#include "query/query.h"

/* Vertex 0 calls each function for the part of its cost that no arc accounts for. */
struct call_edge {
	uint32_t caller;
	uint32_t callee;
	/* not in the key */
	int64_t cost; /* of the calls that were not recursive */
	int64_t recursive_cost;
	int64_t calls;
	bool recursive; /* some calls were */
	bool inlined;
};

struct call_vertex {
	int64_t self;
	int64_t total;
	uint32_t finished; /* its place in the post-order of a search along the costliest edges */
	uint32_t cycle;	   /* the same for vertices that reach each other */
};

/* The edges at vertex v, costliest first, are ids[starts[v]] up to ids[starts[v + 1]]. */
struct edge_index {
	uint32_t *starts;
	uint32_t *ids;
};

struct call_graph {
	struct table edges;
	struct call_vertex *vertices; /* by group */
	uint32_t vertex_count;
	struct edge_index outgoing;
	struct edge_index incoming;
	bool has_recursion;
	bool upper_bounds; /* a cycle's arcs do not tell which calls were recursive */
};

/* `groups` must be by function. */
struct call_graph *call_graph_new(const struct query *query, struct groups *groups);
void call_graph_free(struct call_graph *graph);
AUTO_DEFINE(call_graph)

static inline struct call_edge *call_graph_edge(const struct call_graph *graph, uint32_t id)
{
	return table_row(&graph->edges, id);
}

/* Each arc's cost in the query's metric, by id; 0 if it is filtered out. The caller frees it. */
int64_t *query_arc_costs(const struct query *query);
