/* The reports that show whole stacks: --top and --tree. */
#include <stdio.h>

#include "cli/cli.h"
#include "compat/igprof/report.h"
#include "query/summary.h"

/* The tree leaves out frames under the first share, and the callees of those under the second. */
#define SMALLEST_SHOWN 0.001
#define SMALLEST_OPENED 0.01
/* The margins of a tree grow with the square of its depth. */
#define MAX_DEPTH 2000

static void print_label(const struct igprof_tree *tree, const struct igprof_node *node)
{
	g_autofree char *label = igprof_tree_label(tree, node->name, node->level);
	puts(label);
}

static int compare_self_costs(const void *left, const void *right)
{
	const struct igprof_node *a = *(void *const *)left, *b = *(void *const *)right;
	int64_t first = igprof_net(a->self.values), second = igprof_net(b->self.values);
	return (first < second) - (first > second);
}

void igprof_print_top(const struct igprof_tree *tree, size_t count)
{
	g_autoptr(GPtrArray) leaves = g_ptr_array_new();
	table_for_each(id, &tree->nodes) {
		if (igprof_net(igprof_node(tree, id)->self.values) > 0)
			g_ptr_array_add(leaves, igprof_node(tree, id));
	}
	g_ptr_array_sort(leaves, compare_self_costs);
	const char *unit = g_str_has_prefix(tree->counter, "MEM_") ? " bytes" : "";
	for (size_t i = 0; i < MIN(count, leaves->len) && !ferror(stdout); i++) {
		const struct igprof_node *node = leaves->pdata[i];
		printf("## Entry %zu (%s%s)\n", i + 1,
		       igprof_format_value(tree, igprof_net(node->self.values)).text,
		       tree->tick_ns ? " seconds" : unit);
		for (size_t depth = 0; node->name; node = igprof_node(tree, node->parent)) {
			printf("#%zu ", depth++);
			print_label(tree, node);
		}
		putchar('\n');
	}
}

static bool reaches(const struct igprof_tree *tree, uint32_t id, double share)
{
	const struct igprof_cost *whole = &igprof_node(tree, IGPROF_ROOT)->total;
	int64_t larger = MAX(whole->values[IGPROF_CURRENT], whole->values[IGPROF_BASELINE]);
	return share_reaches(igprof_net(igprof_node(tree, id)->total.values), larger, share);
}

void igprof_print_tree(const struct igprof_tree *tree)
{
	int64_t whole = igprof_node(tree, IGPROF_ROOT)->total.values[IGPROF_CURRENT];
	bool too_deep = false;
	/* Two columns for each caller, with a bar while it has callees still to come. */
	g_autoptr(GString) margin = g_string_new(NULL);
	for (uint32_t id = IGPROF_ROOT; id && !ferror(stdout);) {
		const struct igprof_node *node = igprof_node(tree, id);
		bool root = id == IGPROF_ROOT;
		if (root || reaches(tree, id, SMALLEST_SHOWN)) {
			g_string_truncate(margin, root ? 0 : 2 * (size_t)(node->depth - 1));
			printf("%s%s", margin->str, root ? "" : " |");
			if (igprof_net(node->self.values))
				printf("->(%.2f) ",
				       100 * share_of(igprof_net(node->total.values), whole));
			print_label(tree, node);
			bool more = reaches(tree, node->next_sibling, SMALLEST_SHOWN);
			g_string_append(margin, more ? " |" : "  ");
		}
		bool opened = root || reaches(tree, id, SMALLEST_OPENED);
		too_deep |= opened && node->first_child && node->depth == MAX_DEPTH;
		id = igprof_tree_next(tree, id, !opened || node->depth == MAX_DEPTH);
	}
	if (too_deep)
		cli_say("warning: the tree ends at the limit of %d levels; --top shows whole stacks",
			MAX_DEPTH);
}
