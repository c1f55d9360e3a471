#include "query/tree.h"

#include <string.h>

#include "query/scan.h"

struct builder {
	struct call_tree *tree;
	const struct profile *profile;
	enum tree_shape shape;
	uint32_t root;	 /* the node that stacks hang under */
	uint32_t *nodes; /* by stack; those not above `root` belong to an earlier root */
	GArray *pending; /* stacks on the way up to one that has a node */
	struct table later_children;
	/* Each location's groups, outermost first and ended by 0, packed to stay in the cache. */
	uint32_t *chain_starts;
	GArray *chains;
};

struct later_child {
	uint32_t parent;
	uint32_t group;
	/* not in the key */
	uint32_t node;
};

static void builder_deinit(struct builder *builder)
{
	g_free(builder->nodes);
	g_array_unref(builder->pending);
	table_deinit(&builder->later_children);
	g_free(builder->chain_starts);
	g_array_unref(builder->chains);
}

/* Most nodes have one child, which is found without hashing. */
static uint32_t *merged_child(struct builder *builder, uint32_t parent, uint32_t group)
{
	uint32_t *first = &call_tree_node(builder->tree, parent)->first_child;
	if (!*first || call_tree_node(builder->tree, *first)->group == group)
		return first;
	struct table *later = &builder->later_children;
	struct later_child *child =
		table_row(later, table_intern(later, &(struct later_child){ parent, group, 0 }));
	return &child->node;
}

static uint32_t add_child(struct builder *builder, uint32_t parent, uint32_t group)
{
	struct table *nodes = &builder->tree->nodes;
	enum grouping by = builder->tree->groups->by;
	if ((by == BY_IMAGE || by == BY_FILE || grouping_is_by_lineage(by)) &&
	    call_tree_node(builder->tree, parent)->group == group)
		return parent;
	if (builder->shape == TREE_MERGED) {
		uint32_t *child = merged_child(builder, parent, group);
		if (*child)
			return *child;
		*child = nodes->count;
	}
	return table_append(nodes, &(struct call_node){ .parent = parent, .group = group });
}

static const uint32_t *chain_of(struct builder *builder, uint32_t location)
{
	uint32_t *start = &builder->chain_starts[location];
	if (!*start) {
		uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
		size_t count = groups_of_location(builder->tree->groups, location, chain);
		*start = builder->chains->len;
		g_array_set_size(builder->chains, *start + count + 1);
		for (size_t i = 0; i < count; i++)
			g_array_index(builder->chains, uint32_t, *start + i) = chain[count - 1 - i];
	}
	return &g_array_index(builder->chains, uint32_t, *start);
}

static bool is_full(const struct builder *builder)
{
	return builder->tree->nodes.count > CALL_TREE_MAX_NODES;
}

static uint32_t node_of_stack(struct builder *builder, uint32_t stack)
{
	if (!stack)
		return add_child(builder, builder->root, GROUP_CUT);
	size_t depth = 0;
	for (; stack && builder->nodes[stack] <= builder->root;
	     stack = profile_stack(builder->profile, stack)->parent) {
		if (depth == builder->pending->len)
			g_array_set_size(builder->pending, 2 * depth + 64);
		g_array_index(builder->pending, uint32_t, depth++) = stack;
	}

	uint32_t node = stack ? builder->nodes[stack] : builder->root;
	while (depth && !is_full(builder)) {
		stack = g_array_index(builder->pending, uint32_t, --depth);
		uint32_t location = profile_stack(builder->profile, stack)->location;
		for (const uint32_t *group = chain_of(builder, location); *group; group++)
			node = add_child(builder, node, *group);
		builder->nodes[stack] = node;
	}
	return node;
}

static void add_cost(struct builder *builder, uint32_t stack, int64_t cost)
{
	if (!cost || is_full(builder))
		return;
	struct call_node *node = call_tree_node(builder->tree, node_of_stack(builder, stack));
	node->self = metric_combine(builder->tree->rule, node->self, cost);
}

static void add_stacks(struct builder *builder, const int64_t *costs)
{
	for (uint32_t stack = 0; stack < profile_count(builder->profile, PROFILE_STACKS); stack++)
		add_cost(builder, stack, costs[stack]);
}

struct owned_cost {
	uint32_t owner; /* a group */
	uint32_t stack;
	int64_t cost;
};

static int compare_owners(const void *left, const void *right)
{
	const struct owned_cost *a = left;
	const struct owned_cost *b = right;
	return (a->owner > b->owner) - (a->owner < b->owner);
}

static void sum_by_owner(const struct query *query, struct groups *groups, struct table *costs)
{
	enum sample_column column = groups_owner_column(groups);
	g_autofree uint32_t *owner_groups = g_new0(uint32_t, query_id_count(query, column));
	AUTO(query_scan) scan = query_scan_new(query);
	for (size_t count; (count = query_scan_next(scan));) {
		const int64_t *owners = query_scan_column(scan, column);
		const int64_t *stacks = query_scan_column(scan, SAMPLE_STACK);
		const int64_t *values = query_scan_values(scan, query->metric);
		for (size_t i = 0; i < count; i++) {
			if (!values[i])
				continue;
			if (!owner_groups[owners[i]])
				owner_groups[owners[i]] = groups_of_owner(groups, owners[i]);
			struct owned_cost key = { owner_groups[owners[i]], stacks[i], 0 };
			struct owned_cost *row = table_row(costs, table_intern(costs, &key));
			row->cost = metric_combine(query_rule(query), row->cost, values[i]);
		}
	}
}

static void add_stacks_by_owner(struct builder *builder, const struct query *query)
{
	SCOPED(table) costs;
	table_init(&costs, sizeof(struct owned_cost), offsetof(struct owned_cost, cost));
	sum_by_owner(query, builder->tree->groups, &costs);
	table_drop_index(&costs);
	qsort(table_row(&costs, 1), costs.count - 1, costs.row_size, compare_owners);
	table_for_each(id, &costs) {
		const struct owned_cost *row = table_row(&costs, id);
		if (row->owner != row[-1].owner)
			builder->root = add_child(builder, 0, row->owner);
		add_cost(builder, row->stack, row->cost);
	}
}

/*
 * A process hangs below the one that forked it, or that it was before exec. Between the two it
 * still has its parent's group, and so shares that node. A parent's row comes before its
 * children's.
 */
static void add_processes(struct builder *builder, const struct query *query)
{
	const struct profile *profile = builder->profile;
	uint32_t count = profile_count(profile, PROFILE_PROCESSES);
	g_autofree int64_t *of_threads = query_costs(query, query->metric, SAMPLE_THREAD);
	g_autofree int64_t *costs = g_new0(int64_t, count);
	g_autofree bool *is_needed = g_new0(bool, count);
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_THREADS); id++) {
		uint32_t process = profile_thread(profile, id)->process;
		if (!of_threads[id])
			continue;
		costs[process] =
			metric_combine(builder->tree->rule, costs[process], of_threads[id]);
		is_needed[process] = true;
	}
	for (uint32_t id = count; --id;) {
		uint32_t parent = profile_process(profile, id)->parent;
		is_needed[parent] |= parent && is_needed[id];
	}
	g_autofree uint32_t *nodes = g_new0(uint32_t, count);
	for (uint32_t id = 0; id < count; id++) {
		uint32_t parent = profile_process(profile, id)->parent;
		if (!is_needed[id])
			continue;
		nodes[id] = add_child(builder, parent ? nodes[parent] : 0,
				      groups_of_process(builder->tree->groups, id));
		struct call_node *node = call_tree_node(builder->tree, nodes[id]);
		node->self = metric_combine(builder->tree->rule, node->self, costs[id]);
	}
}

static void link_and_total(struct call_tree *tree)
{
	for (uint32_t id = 0; id < tree->nodes.count; id++)
		call_tree_node(tree, id)->first_child = 0;
	for (uint32_t id = tree->nodes.count - 1; id; id--) {
		struct call_node *node = call_tree_node(tree, id);
		struct call_node *parent = call_tree_node(tree, node->parent);
		node->total = metric_combine(tree->rule, node->total, node->self);
		parent->total = metric_combine(tree->rule, parent->total, node->total);
		node->next_sibling = parent->first_child;
		parent->first_child = id;
	}
}

struct call_tree *call_tree_from_costs(const struct query *query, const int64_t *stack_costs,
				       struct groups *groups, enum tree_shape shape, GError **error)
{
	AUTO(call_tree) tree = g_new0(struct call_tree, 1);
	tree->groups = groups;
	tree->rule = query_rule(query);
	table_init(&tree->nodes, sizeof(struct call_node), 0);

	SCOPED(builder)
	builder = {
		.tree = tree,
		.profile = query->profile,
		.shape = shape,
		.nodes = g_new0(uint32_t, profile_count(query->profile, PROFILE_STACKS)),
		.pending = g_array_new(false, false, sizeof(uint32_t)),
		.chain_starts = g_new0(uint32_t, profile_count(query->profile, PROFILE_LOCATIONS)),
		.chains = g_array_set_size(g_array_new(false, true, sizeof(uint32_t)), 1),
	};
	table_init(&builder.later_children, sizeof(struct later_child),
		   offsetof(struct later_child, node));
	if (grouping_is_by_lineage(groups->by))
		add_processes(&builder, query);
	else if (grouping_is_by_owner(groups->by))
		add_stacks_by_owner(&builder, query);
	else
		add_stacks(&builder, stack_costs);
	if (is_full(&builder)) {
		error_set(error, 0,
			  "the call tree is over the limit of %u nodes; narrow it with a filter",
			  CALL_TREE_MAX_NODES);
		return NULL;
	}
	link_and_total(tree);
	return g_steal_pointer(&tree);
}

struct call_tree *call_tree_new(const struct query *query, struct groups *groups,
				enum tree_shape shape, GError **error)
{
	g_autofree int64_t *costs = query_costs(query, query->metric, SAMPLE_STACK);
	return call_tree_from_costs(query, costs, groups, shape, error);
}

void call_tree_free(struct call_tree *tree)
{
	table_deinit(&tree->nodes);
	g_free(tree);
}

int call_tree_compare_names(const void *left, const void *right, void *data)
{
	const struct call_tree *tree = data;
	uint32_t a = call_tree_node(tree, *(const uint32_t *)left)->group;
	uint32_t b = call_tree_node(tree, *(const uint32_t *)right)->group;
	return strcmp(groups_get(tree->groups, a)->name, groups_get(tree->groups, b)->name);
}

void call_tree_sort(struct call_tree *tree, GCompareDataFunc compare)
{
	g_autoptr(GArray) children = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t id = 0; id < tree->nodes.count; id++) {
		uint32_t *link = &call_tree_node(tree, id)->first_child;
		if (!*link || !call_tree_node(tree, *link)->next_sibling)
			continue;
		g_array_set_size(children, 0);
		for (uint32_t child = *link; child;
		     child = call_tree_node(tree, child)->next_sibling)
			g_array_append_val(children, child);
		g_array_sort_with_data(children, compare, tree);
		for (size_t i = 0; i < children->len; i++) {
			*link = g_array_index(children, uint32_t, i);
			link = &call_tree_node(tree, *link)->next_sibling;
		}
		*link = 0;
	}
}
