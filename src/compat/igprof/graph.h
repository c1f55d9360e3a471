/* The ranked functions of igprof-analyse and the calls between them, from its tree. */
#pragma once

#include <math.h>

#include "compat/igprof/tree.h"

/* Each level of a recursion is a function of its own, so no cost counts twice. */
struct igprof_function {
	uint32_t name;
	uint32_t level;
	/* not in the key */
	uint32_t depth; /* the least */
	uint32_t rank;
	bool listed; /* it has a cost, or one that changed */
	int64_t paths;
	struct igprof_cost self;
	struct igprof_cost total;
	char *label;
	char *file;
	GPtrArray *callers; /* of struct igprof_edge, the costliest last */
	GPtrArray *callees; /* the costliest first */
};

struct igprof_edge {
	uint32_t caller;
	uint32_t callee;
	/* not in the key */
	int64_t paths;
	struct igprof_cost cost;
};

struct igprof_graph {
	const struct igprof_tree *tree;
	bool relative; /* percentages are of each figure's own baseline */
	struct table functions;
	struct table edges;
	GPtrArray *ranking; /* of the functions that are listed */
};

struct igprof_graph *igprof_graph_new(const struct igprof_tree *tree, bool relative);
void igprof_graph_free(struct igprof_graph *graph);
AUTO_DEFINE(igprof_graph)

static inline struct igprof_function *igprof_function(const struct igprof_graph *graph, uint32_t id)
{
	return table_row(&graph->functions, id);
}

/* The cost of all stacks. */
static inline const struct igprof_cost *igprof_graph_whole(const struct igprof_graph *graph)
{
	return &igprof_node(graph->tree, IGPROF_ROOT)->total;
}

/* INFINITY for a cost that is relative to nothing. */
double igprof_graph_percent(const struct igprof_graph *graph, const struct igprof_cost *cost);

/* The part of a function's total that arises in its callees. */
int64_t igprof_graph_children(const struct igprof_graph *graph,
			      const struct igprof_function *function);
