/* The tree view: the nodes of the call tree that pass the limits, each before its children. */
#include "query/rows.h"
#include "query/summary.h"
#include "query/tree.h"

struct outline {
	struct call_tree *tree;
	int64_t whole; /* what shares are of */
	/* By node: the size of the largest total in its subtree. Only negative costs hide one. */
	int64_t *weights;
};

static int64_t *weigh_nodes(const struct call_tree *tree)
{
	int64_t *weights = g_new0(int64_t, tree->nodes.count);
	for (uint32_t id = tree->nodes.count; id--;) {
		const struct call_node *node = call_tree_node(tree, id);
		weights[id] = MAX(weights[id], cost_size(node->total));
		weights[node->parent] = MAX(weights[node->parent], weights[id]);
	}
	return weights;
}

static struct cost_row row_of_node(const struct call_node *node)
{
	return (struct cost_row){ .group = node->group, .self = node->self, .total = node->total };
}

static int compare_nodes(const struct call_tree *tree, const uint32_t *a, const uint32_t *b,
			 enum row_order order)
{
	struct cost_row left = row_of_node(call_tree_node(tree, *a));
	struct cost_row right = row_of_node(call_tree_node(tree, *b));
	return rows_compare(&left, &right, tree->groups, order);
}

static int compare_totals(const void *a, const void *b, void *tree)
{
	return compare_nodes(tree, a, b, ORDER_TOTAL);
}

static int compare_selves(const void *a, const void *b, void *tree)
{
	return compare_nodes(tree, a, b, ORDER_SELF);
}

static int compare_names(const void *a, const void *b, void *tree)
{
	return compare_nodes(tree, a, b, ORDER_NAME);
}

static int64_t size_of_parts(const struct outline *outline, const struct call_node *node)
{
	int64_t size = cost_size(node->self);
	for (uint32_t id = node->first_child; id;
	     id = call_tree_node(outline->tree, id)->next_sibling)
		cost_add(&size, outline->weights[id]);
	return MAX(size, cost_size(node->total));
}

/* For the cumulative limit, the children must be in order of cost. */
static void prune_children(const struct outline *outline, struct call_node *parent,
			   const struct row_limits *limits)
{
	int64_t whole = limits->cumulative ? size_of_parts(outline, parent) : 0;
	int64_t accumulated = cost_size(parent->self);
	for (uint32_t *link = &parent->first_child; *link;) {
		struct call_node *child = call_tree_node(outline->tree, *link);
		int64_t weight = outline->weights[*link];
		bool enough =
			limits->cumulative && share_reaches(accumulated, whole, limits->cumulative);
		if (enough || !share_reaches(weight, outline->whole, limits->min_share)) {
			*link = child->next_sibling;
		} else {
			cost_add(&accumulated, weight);
			link = &child->next_sibling;
		}
	}
}

static void prune(const struct outline *outline, struct row_limits limits)
{
	for (uint32_t id = 0; id < outline->tree->nodes.count; id++) {
		struct call_node *node = call_tree_node(outline->tree, id);
		if (id && !share_reaches(outline->weights[id], outline->whole, limits.min_share))
			node->first_child = 0;
		prune_children(outline, node, &limits);
	}
}

/* A parent never weighs less than its child and has a lower id, so the heaviest are a tree. */
static int compare_weights(const void *left, const void *right, void *data)
{
	const int64_t *weights = data;
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;
	if (weights[a] != weights[b])
		return weights[a] > weights[b] ? -1 : 1;
	return (a > b) - (a < b);
}

/* Which nodes are among the `count` heaviest that are left, by id. */
static bool *find_heaviest(const struct outline *outline, size_t count)
{
	g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(uint32_t));
	for (struct tree_walk walk = { 0 }; tree_walk_next(outline->tree, &walk);) {
		if (!walk.leaving)
			g_array_append_val(nodes, walk.node);
	}
	g_array_sort_with_data(nodes, compare_weights, outline->weights);
	bool *heaviest = g_new0(bool, outline->tree->nodes.count);
	for (size_t i = 0; i < MIN(count, nodes->len); i++)
		heaviest[g_array_index(nodes, uint32_t, i)] = true;
	return heaviest;
}

struct rows *rows_tree(struct query *query, enum grouping by, const struct row_limits *limits,
		       GError **error)
{
	AUTO(rows) rows = rows_new(query, VIEW_TREE, by);
	AUTO(call_tree)
	tree = call_tree_from_costs(query, rows->stack_costs, rows->groups, TREE_MERGED, error);
	if (!tree)
		return NULL;
	g_autofree int64_t *weights = weigh_nodes(tree);
	struct outline outline = { tree, rows->summary.magnitude, weights };
	/* Small nodes go first, since they are most of what there would be to sort. */
	prune(&outline, (struct row_limits){ .min_share = limits->min_share });
	call_tree_sort(tree, compare_totals);
	if (limits->cumulative)
		prune(&outline, *limits);
	if (limits->order == ORDER_SELF || limits->order == ORDER_NAME)
		call_tree_sort(tree, limits->order == ORDER_SELF ? compare_selves : compare_names);

	g_autofree bool *kept =
		limits->max_count ? find_heaviest(&outline, limits->max_count) : NULL;
	for (struct tree_walk walk = { 0 }; tree_walk_next(tree, &walk);) {
		walk.leaving |= kept && !kept[walk.node];
		struct cost_row row = row_of_node(call_tree_node(tree, walk.node));
		row.depth = walk.depth;
		if (!walk.leaving)
			g_array_append_val(rows->list, row);
	}
	rows->hidden = tree->nodes.count - 1 - rows->list->len;
	return g_steal_pointer(&rows);
}
