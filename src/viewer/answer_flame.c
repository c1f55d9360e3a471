/*
 * The whole call tree, so that the page can zoom, search and turn it over by itself. The bytes
 * after the JSON are three varints for each node, parents first: how many levels to climb from the
 * node before to reach its parent, its function, and its self cost in zigzag form.
 */
#include "query/tree.h"
#include "viewer/answers.h"
#include "viewer/varint.h"

/* The page needs about 30 bytes for each. */
#define MAX_NODES (1U << 25)

/* `places` gives each group's function; NULL if that is its id. */
static void print_tree(const struct call_tree *tree, const uint32_t *places, FILE *out)
{
	uint32_t depth = 0;
	for (struct tree_walk walk = { 0 }; tree_walk_next(tree, &walk);) {
		if (walk.leaving)
			continue;
		const struct call_node *node = call_tree_node(tree, walk.node);
		varint_print(depth + 1 - walk.depth, out);
		varint_print(places ? places[node->group] : node->group, out);
		varint_print_signed(node->self, out);
		depth = walk.depth;
	}
}

static struct call_tree *tree_of(const struct query *query, const struct rows *rows, GError **error)
{
	AUTO(call_tree)
	tree = call_tree_from_costs(query, rows->stack_costs, rows->groups, TREE_MERGED, error);
	if (!tree || tree->nodes.count <= MAX_NODES)
		return g_steal_pointer(&tree);
	error_set(
		error, 0,
		"the call tree is over the limit of %u nodes for a flame graph; choose a time range or some threads",
		MAX_NODES);
	return NULL;
}

static void print_head(json_t *head, json_t *functions, uint32_t old_count, uint32_t count,
		       FILE *out)
{
	json_object_set_new(head, "functions", functions);
	json_object_set_new(head, "node_counts", json_pack("[ii]", old_count, count));
	answers_print(head, out);
	putc('\0', out);
}

/* Each old group becomes the new function that the table pairs it with, or one more function. */
static uint32_t *place_old_groups(const struct diff *diff, json_t *functions)
{
	const struct groups *old = diff->old.rows->groups, *new = diff->new.rows->groups;
	uint32_t *places = g_new0(uint32_t, old->table.count);
	places[GROUP_CUT] = GROUP_CUT;
	for (size_t i = 0; i < diff->rows->len; i++) {
		const struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
		if (row->old && row->new)
			places[row->old - groups_get(old, 0)] = row->new - groups_get(new, 0);
	}
	table_for_each(id, &old->table)
		places[id] = places[id] ?: answers_add_function(functions, groups_get(old, id));
	return places;
}

/* The flat rows of the difference have met every group, so the trees add none and move none. */
static bool print_difference(struct question *question, FILE *out, GError **error)
{
	AUTO(diff) diff = answers_diff(question, VIEW_TREE, BY_FUNCTION, error);
	AUTO(call_tree) old = diff ? tree_of(diff->old.query, diff->old.rows, error) : NULL;
	AUTO(call_tree) new = old ? tree_of(diff->new.query, diff->new.rows, error) : NULL;
	if (!new)
		return false;
	json_t *functions = answers_functions(new->groups, NULL);
	g_autofree uint32_t *places = place_old_groups(diff, functions);
	g_autoptr(json_t) head = answers_head_of_diff(question, diff);
	print_head(head, functions, old->nodes.count - 1, new->nodes.count - 1, out);
	print_tree(old, places, out);
	print_tree(new, NULL, out);
	return true;
}

bool answer_flame(struct question *question, FILE *out, GError **error)
{
	if (question_side(question) != SIDE_ALL)
		return print_difference(question, out, error);
	struct query *query = question_query(question, SIDE_ALL, VIEW_TREE, BY_FUNCTION, error);
	AUTO(rows) rows = query ? rows_new(query, VIEW_TREE, BY_FUNCTION) : NULL;
	AUTO(call_tree) tree = rows ? tree_of(query, rows, error) : NULL;
	if (!tree)
		return false;
	g_autoptr(json_t) head = answers_head_of_rows(query, rows);
	print_head(head, answers_functions(rows->groups, NULL), 0, tree->nodes.count - 1, out);
	print_tree(tree, NULL, out);
	return true;
}
