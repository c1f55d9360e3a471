/* The tree view: the nodes of the call tree that pass the limits, each before its children. */
#include "query/rows.h"
#include "query/summary.h"
#include "query/tree.h"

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

/* For the cumulative limit, the children must be in order of cost. */
static void prune_children(struct call_tree *tree, uint32_t parent, const struct row_limits *limits)
{
	struct call_node *above = call_tree_node(tree, parent);
	int64_t accumulated = above->self;
	for (uint32_t *link = &above->first_child; *link;) {
		struct call_node *child = call_tree_node(tree, *link);
		bool enough = limits->cumulative &&
			      share_reaches(accumulated, above->total, limits->cumulative);
		if (enough || !share_reaches(child->total, limits->whole, limits->min_share)) {
			*link = child->next_sibling;
		} else {
			cost_add(&accumulated, child->total);
			link = &child->next_sibling;
		}
	}
}

static void prune(struct call_tree *tree, struct row_limits limits)
{
	for (uint32_t id = 0; id < tree->nodes.count; id++) {
		if (id &&
		    !share_reaches(call_tree_node(tree, id)->total, limits.whole, limits.min_share))
			call_tree_node(tree, id)->first_child = 0;
		prune_children(tree, id, &limits);
	}
}

/* A parent never costs less than its child and comes first, so the rows kept are still a tree. */
static int compare_places(const void *a, const void *b, void *rows)
{
	uint32_t left = *(const uint32_t *)a;
	uint32_t right = *(const uint32_t *)b;
	int64_t left_total = rows_get(rows, left)->total;
	int64_t right_total = rows_get(rows, right)->total;
	if (left_total != right_total)
		return left_total > right_total ? -1 : 1;
	return (left > right) - (left < right);
}

static void keep_costliest(struct rows *rows, size_t max_count)
{
	uint32_t count = rows->list->len;
	g_autofree uint32_t *places = g_new(uint32_t, count);
	for (uint32_t i = 0; i < count; i++)
		places[i] = i;
	qsort_r(places, count, sizeof(*places), compare_places, rows);
	g_autofree bool *kept = g_new0(bool, count);
	for (size_t i = 0; i < max_count; i++)
		kept[places[i]] = true;

	size_t length = 0;
	uint32_t open_depth = 1; /* with negative costs a child may outweigh a dropped parent */
	for (uint32_t i = 0; i < count; i++) {
		struct cost_row row = *rows_get(rows, i);
		if (row.depth > open_depth)
			continue;
		open_depth = row.depth + kept[i];
		if (kept[i])
			*rows_get(rows, length++) = row;
	}
	g_array_set_size(rows->list, length);
}

struct rows *rows_tree(struct query *query, enum grouping by, const struct row_limits *limits,
		       GError **error)
{
	AUTO(rows) rows = rows_new(query, VIEW_TREE, by);
	AUTO(call_tree) tree = call_tree_new(query, rows->groups, TREE_MERGED, error);
	if (!tree)
		return NULL;
	/* Small nodes go first, since they are most of what there would be to sort. */
	prune(tree, (struct row_limits){ .whole = limits->whole, .min_share = limits->min_share });
	call_tree_sort(tree, compare_totals);
	if (limits->cumulative)
		prune(tree, *limits);
	if (limits->order == ORDER_SELF || limits->order == ORDER_NAME)
		call_tree_sort(tree, limits->order == ORDER_SELF ? compare_selves : compare_names);

	for (struct tree_walk walk = { 0 }; tree_walk_next(tree, &walk);) {
		struct cost_row row = row_of_node(call_tree_node(tree, walk.node));
		row.depth = walk.depth;
		if (!walk.leaving)
			g_array_append_val(rows->list, row);
	}
	if (limits->max_count && limits->max_count < rows->list->len)
		keep_costliest(rows, limits->max_count);
	rows->hidden = tree->nodes.count - 1 - rows->list->len;
	return g_steal_pointer(&rows);
}
