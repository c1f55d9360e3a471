/*
 * The call tree of a query: its stacks with each frame, inlined ones too, replaced by its group.
 * Flat reports, trees, callers and folded stacks all come from it. Nothing here recurses.
 */
#pragma once

#include "query/groups.h"
#include "query/query.h"

#define CALL_TREE_MAX_NODES (1U << 27)

/* Node 0 is above the roots and has the whole cost. A parent's id is below its children's. */
struct call_node {
	uint32_t parent;
	uint32_t group;
	uint32_t first_child;
	uint32_t next_sibling;
	int64_t self;
	int64_t total;
};

enum tree_shape {
	TREE_MERGED,   /* no two children of a node have the same group */
	TREE_UNMERGED, /* they may: faster to build, and as good for sums by group */
};

struct call_tree {
	struct groups *groups;
	enum metric_rule rule;
	struct table nodes;
};

/* With a grouping by owner, the roots are the owners. By program or command, all nodes are. */
struct call_tree *call_tree_new(const struct query *query, struct groups *groups,
				enum tree_shape shape, GError **error);

/* The same, for a caller that has the query's cost of each stack. */
struct call_tree *call_tree_from_costs(const struct query *query, const int64_t *stack_costs,
				       struct groups *groups, enum tree_shape shape,
				       GError **error);
void call_tree_free(struct call_tree *tree);
AUTO_DEFINE(call_tree)

static inline struct call_node *call_tree_node(const struct call_tree *tree, uint32_t id)
{
	return (struct call_node *)tree->nodes.rows + id;
}

/* Puts each node's children in order. `compare` gets pointers to two node ids, and the tree. */
void call_tree_sort(struct call_tree *tree, GCompareDataFunc compare);
int call_tree_compare_names(const void *left, const void *right, void *data);

/*
 * A depth-first walk, which meets each node on entering and again on leaving:
 *
 *	for (struct tree_walk walk = { 0 }; tree_walk_next(tree, &walk);)
 */
struct tree_walk {
	uint32_t node;
	uint32_t depth; /* 1 for a root */
	bool leaving;	/* set it on entering a node to pass over the node's children */
};

static inline bool tree_walk_next(const struct call_tree *tree, struct tree_walk *walk)
{
	const struct call_node *node = call_tree_node(tree, walk->node);
	if (!walk->leaving && node->first_child)
		*walk = (struct tree_walk){ node->first_child, walk->depth + 1, false };
	else if (!walk->leaving)
		walk->leaving = true;
	else if (node->next_sibling)
		*walk = (struct tree_walk){ node->next_sibling, walk->depth, false };
	else
		*walk = (struct tree_walk){ node->parent, walk->depth - 1, true };
	return walk->node != 0;
}
