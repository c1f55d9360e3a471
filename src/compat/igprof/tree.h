/* The call tree of igprof-analyse: one counter's readings by name, beside those of a baseline. */
#pragma once

#include "compat/igprof/names.h"
#include "formats/igprof/counters.h"

enum igprof_side {
	IGPROF_CURRENT,
	IGPROF_BASELINE,
	IGPROF_SIDE_COUNT
};

struct igprof_cost {
	int64_t values[IGPROF_SIDE_COUNT];
	int64_t calls[IGPROF_SIDE_COUNT];
};

/* What reports show: the current figure less the baseline's. */
static inline int64_t igprof_net(const int64_t sides[IGPROF_SIDE_COUNT])
{
	int64_t net = sides[IGPROF_CURRENT];
	cost_subtract(&net, sides[IGPROF_BASELINE]);
	return net;
}

static inline uint64_t igprof_magnitude(const struct igprof_cost *cost)
{
	int64_t net = igprof_net(cost->values);
	return net < 0 ? -(uint64_t)net : (uint64_t)net;
}

void igprof_cost_add(struct igprof_cost *sum, const struct igprof_cost *cost,
		     enum metric_rule rule);

#define IGPROF_ROOT 1

/* A parent's id is below its children's. */
struct igprof_node {
	uint32_t parent;
	uint32_t name;
	/* not in the key */
	uint32_t matched;     /* see igprof_names_descend() */
	uint32_t depth;	      /* 0 for the root */
	uint32_t level;	      /* how often its name is on the stack, down to itself */
	uint32_t first_child; /* the costliest */
	uint32_t next_sibling;
	struct igprof_cost self;
	struct igprof_cost total;
};

struct igprof_tree {
	struct igprof_names *names;
	const char *counter;
	enum metric_rule rule;
	int64_t tick_ns; /* 0 unless values are ticks */
	struct table nodes;
};

struct igprof_tree *igprof_tree_new(struct igprof_names *names, const char *counter);
void igprof_tree_free(struct igprof_tree *tree);
AUTO_DEFINE(igprof_tree)

static inline struct igprof_node *igprof_node(const struct igprof_tree *tree, uint32_t id)
{
	return table_row(&tree->nodes, id);
}

/* Adds each stack's count and value. `symbols` are those of `profile`. */
void igprof_tree_add(struct igprof_tree *tree, enum igprof_side side, const struct profile *profile,
		     struct igprof_symbols *symbols, const struct igprof_readings *readings);

/* Links the nodes, and works out their totals and levels. */
void igprof_tree_finish(struct igprof_tree *tree);

/* The node after `id` in pre-order, or 0. */
uint32_t igprof_tree_next(const struct igprof_tree *tree, uint32_t id, bool skip_children);

/* The printable name of a function's `level`th activation: f, f'2, f'3. The caller frees it. */
char *igprof_tree_label(const struct igprof_tree *tree, uint32_t name, uint32_t level);
