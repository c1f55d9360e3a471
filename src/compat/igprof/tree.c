#include "compat/igprof/tree.h"

#include "text/text.h"

void igprof_cost_add(struct igprof_cost *sum, const struct igprof_cost *cost, enum metric_rule rule)
{
	for (size_t side = 0; side < IGPROF_SIDE_COUNT; side++) {
		sum->values[side] = metric_combine(rule, sum->values[side], cost->values[side]);
		cost_add(&sum->calls[side], cost->calls[side]);
	}
}

struct igprof_tree *igprof_tree_new(struct igprof_names *names, const char *counter)
{
	struct igprof_tree *tree = g_new0(struct igprof_tree, 1);
	tree->names = names;
	tree->counter = counter;
	table_init(&tree->nodes, sizeof(struct igprof_node), offsetof(struct igprof_node, matched));
	table_append(&tree->nodes, &(struct igprof_node){ .name = IGPROF_ROOT_NAME });
	return tree;
}

void igprof_tree_free(struct igprof_tree *tree)
{
	table_deinit(&tree->nodes);
	g_free(tree);
}

/* Where a stack ends up. Node 0 is for those that are dropped. */
struct place {
	uint32_t node;
	uint32_t name; /* of its last frame, before any renaming by ancestry */
};

static struct place push(struct igprof_tree *tree, struct place parent, struct igprof_frame frame)
{
	if (!parent.node || frame.role == IGPROF_DROPPED)
		return (struct place){ 0 };
	if (frame.role == IGPROF_FOLDED ||
	    (frame.name == parent.name && igprof_names_collapse(tree->names)))
		return parent;
	const struct igprof_node *above = igprof_node(tree, parent.node);
	struct igprof_node node = {
		.parent = parent.node,
		.matched = above->matched,
		.depth = above->depth + 1,
	};
	node.name = igprof_names_descend(tree->names, frame.name, &node.matched);
	return (struct place){ table_intern(&tree->nodes, &node), frame.name };
}

static bool *find_used_stacks(const struct profile *profile, const struct igprof_readings *readings)
{
	uint32_t count = profile_count(profile, PROFILE_STACKS);
	bool *used = g_new0(bool, count);
	for (uint32_t id = count - 1; id; id--) {
		used[id] |= readings->by_stack[id].value || readings->by_stack[id].count;
		used[profile_stack(profile, id)->parent] |= used[id];
	}
	return used;
}

void igprof_tree_add(struct igprof_tree *tree, enum igprof_side side, const struct profile *profile,
		     struct igprof_symbols *symbols, const struct igprof_readings *readings)
{
	tree->rule = readings->rule;
	tree->tick_ns = readings->tick_ns;
	uint32_t count = profile_count(profile, PROFILE_STACKS);
	g_autofree bool *used = find_used_stacks(profile, readings);
	g_autofree struct place *places = g_new(struct place, count);
	g_autofree struct igprof_frame *frames =
		g_new0(struct igprof_frame, profile_count(profile, PROFILE_LOCATIONS));
	places[0] = (struct place){ .node = IGPROF_ROOT };
	for (uint32_t id = 0; id < count; id++) {
		const struct stack *stack = profile_stack(profile, id);
		struct igprof_frame *frame = &frames[stack->location];
		places[id] = places[stack->parent];
		if (id && used[id] && !igprof_hides_frame(profile, id)) {
			if (!frame->name)
				*frame = igprof_names_frame(tree->names, tree->counter, profile,
							    symbols, stack->location);
			places[id] = push(tree, places[id], *frame);
		}
		struct igprof_cost cost = { 0 };
		cost.values[side] = readings->by_stack[id].value;
		cost.calls[side] = readings->by_stack[id].count;
		if (places[id].node)
			igprof_cost_add(&igprof_node(tree, places[id].node)->self, &cost,
					tree->rule);
	}
}

static int compare_totals(const void *left, const void *right, void *tree)
{
	uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
	uint64_t a = igprof_magnitude(&igprof_node(tree, first)->total);
	uint64_t b = igprof_magnitude(&igprof_node(tree, second)->total);
	return a != b ? (a > b) - (a < b) : (first < second) - (first > second);
}

static void total_and_link(struct igprof_tree *tree)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t id = tree->nodes.count - 1; id; id--) {
		struct igprof_node *node = igprof_node(tree, id);
		igprof_cost_add(&node->total, &node->self, tree->rule);
		if (!node->parent)
			continue;
		igprof_cost_add(&igprof_node(tree, node->parent)->total, &node->total, tree->rule);
		g_array_append_val(ids, id);
	}
	g_array_sort_with_data(ids, compare_totals, tree);
	for (size_t i = 0; i < ids->len; i++) {
		uint32_t id = g_array_index(ids, uint32_t, i);
		struct igprof_node *node = igprof_node(tree, id);
		node->next_sibling = igprof_node(tree, node->parent)->first_child;
		igprof_node(tree, node->parent)->first_child = id;
	}
}

void igprof_tree_finish(struct igprof_tree *tree)
{
	table_drop_index(&tree->nodes);
	total_and_link(tree);
	g_autofree uint32_t *activations = g_new0(uint32_t, tree->names->table.count);
	for (uint32_t id = IGPROF_ROOT, last = 0; id;
	     last = id, id = igprof_tree_next(tree, id, false)) {
		struct igprof_node *node = igprof_node(tree, id);
		for (; last != node->parent; last = igprof_node(tree, last)->parent)
			activations[igprof_node(tree, last)->name]--;
		node->level = ++activations[node->name];
	}
}

uint32_t igprof_tree_next(const struct igprof_tree *tree, uint32_t id, bool skip_children)
{
	if (!skip_children && igprof_node(tree, id)->first_child)
		return igprof_node(tree, id)->first_child;
	while (id && !igprof_node(tree, id)->next_sibling)
		id = igprof_node(tree, id)->parent;
	return igprof_node(tree, id)->next_sibling;
}

char *igprof_tree_label(const struct igprof_tree *tree, uint32_t name, uint32_t level)
{
	g_autofree char *text = text_printable(igprof_name(tree->names, name)->shown);
	return level > 1 ? g_strdup_printf("%s'%u", text, level) : g_steal_pointer(&text);
}
