/*
 * The outermost loops are the strongly connected components of the control-flow graph. Those inside
 * a loop are its components once the edges back to its head are gone.
 */
#include "query/annotate/loops.h"

#define NO_NODE UINT32_MAX

/* There is a node for each instruction, and a last one that every indirect jump goes through. */
struct node {
	uint32_t target;
	uint32_t loop;
	uint32_t order; /* in which the search came here, from 1 */
	uint32_t lowest;
	uint32_t next_edge;
	bool is_pending; /* seen, but not yet in a component */
	bool is_targeted;
};

struct finder {
	const struct instruction *instructions;
	uint32_t count;
	struct node *nodes;
	GArray *cases; /* what an indirect jump may lead to */
	GArray *loops;
	GArray *path;
	GArray *pending;
	uint32_t order;
};

static struct loop *loop_at(const struct finder *finder, uint32_t id)
{
	return &g_array_index(finder->loops, struct loop, id);
}

static bool falls_through(const struct instruction *instruction)
{
	return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_STOP;
}

static void find_targets(struct finder *finder, const GArray *instructions)
{
	for (uint32_t i = 0; i < finder->count; i++) {
		const struct instruction *instruction = &finder->instructions[i];
		bool jumps = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
		gssize target = instruction->target
					? disassembly_find(instructions, instruction->target)
					: (gssize)finder->count;
		finder->nodes[i].target = jumps && target >= 0 ? (uint32_t)target : NO_NODE;
		if (finder->nodes[i].target != NO_NODE)
			finder->nodes[target].is_targeted = true;
	}
}

/* Tables of jumps are not at hand, so code that nothing else leads to is taken for their cases. */
static void find_cases(struct finder *finder)
{
	bool is_reached = true;
	for (uint32_t i = 0; i < finder->count; i++) {
		is_reached |= finder->nodes[i].is_targeted;
		if (finder->instructions[i].flow == FLOW_PADDING)
			continue;
		if (!is_reached)
			g_array_append_val(finder->cases, i);
		is_reached = falls_through(&finder->instructions[i]);
	}
}

/* Returns false once the node has no more edges. An edge may lead to NO_NODE. */
static bool take_edge(struct finder *finder, uint32_t from, uint32_t *to)
{
	uint32_t edge = finder->nodes[from].next_edge++;
	if (from == finder->count) {
		if (edge < finder->cases->len)
			*to = g_array_index(finder->cases, uint32_t, edge);
		return edge < finder->cases->len;
	}
	bool has_next = falls_through(&finder->instructions[from]) && from + 1 < finder->count;
	*to = edge ? finder->nodes[from].target : has_next ? from + 1 : NO_NODE;
	return edge < 2;
}

static bool stays_inside(const struct finder *finder, uint32_t from, uint32_t to)
{
	uint32_t loop = finder->nodes[from].loop;
	return to != NO_NODE && finder->nodes[to].loop == loop &&
	       (!loop || loop_at(finder, loop)->head != to);
}

static void enter(struct finder *finder, uint32_t index)
{
	struct node *node = &finder->nodes[index];
	node->order = node->lowest = ++finder->order;
	node->is_pending = true;
	g_array_append_val(finder->path, index);
	g_array_append_val(finder->pending, index);
}

static uint32_t pop(GArray *stack)
{
	uint32_t top = g_array_index(stack, uint32_t, stack->len - 1);
	g_array_set_size(stack, stack->len - 1);
	return top;
}

static void close_component(struct finder *finder, uint32_t head)
{
	uint32_t parent = finder->nodes[head].loop;
	bool is_loop = g_array_index(finder->pending, uint32_t, finder->pending->len - 1) != head ||
		       (finder->nodes[head].target == head && stays_inside(finder, head, head));
	struct loop loop = { parent, loop_at(finder, parent)->depth + 1, head, UINT32_MAX, 0 };
	for (uint32_t member = NO_NODE; member != head;) {
		member = pop(finder->pending);
		finder->nodes[member].is_pending = false;
		finder->nodes[member].loop = is_loop ? finder->loops->len : parent;
		if (member < finder->count) {
			loop.first = MIN(loop.first, member);
			loop.last = MAX(loop.last, member);
		}
	}
	if (is_loop)
		g_array_append_val(finder->loops, loop);
}

/* Tarjan's algorithm, without recursion. */
static void search_from(struct finder *finder, uint32_t start)
{
	if (!finder->nodes[start].order)
		enter(finder, start);
	while (finder->path->len) {
		uint32_t from = g_array_index(finder->path, uint32_t, finder->path->len - 1), to;
		struct node *node = &finder->nodes[from];
		if (take_edge(finder, from, &to)) {
			if (stays_inside(finder, from, to) && !finder->nodes[to].order)
				enter(finder, to);
			else if (stays_inside(finder, from, to) && finder->nodes[to].is_pending)
				node->lowest = MIN(node->lowest, finder->nodes[to].order);
			continue;
		}
		pop(finder->path);
		if (node->lowest == node->order) {
			close_component(finder, from);
			continue;
		}
		struct node *above = &finder->nodes[g_array_index(finder->path, uint32_t,
								  finder->path->len - 1)];
		above->lowest = MIN(above->lowest, node->lowest);
	}
}

static void find_nested_loops(struct finder *finder)
{
	for (uint32_t depth = 0, first = 0; depth < LOOPS_MAX_DEPTH && first < finder->loops->len;
	     depth++) {
		for (uint32_t i = 0; i <= finder->count; i++)
			finder->nodes[i].order = finder->nodes[i].next_edge = 0;
		finder->order = 0;
		uint32_t end = finder->loops->len;
		for (; first < end; first++)
			search_from(finder, loop_at(finder, first)->head);
		/* Exception handlers and a function's cold part are entered from elsewhere. */
		for (uint32_t i = 0; !depth && i < finder->count; i++)
			search_from(finder, i);
	}
}

static uint32_t common_loop(const struct finder *finder, uint32_t a, uint32_t b)
{
	while (a != b) {
		uint32_t *deeper = loop_at(finder, a)->depth > loop_at(finder, b)->depth ? &a : &b;
		*deeper = loop_at(finder, *deeper)->parent;
	}
	return a;
}

/* Padding that never runs belongs to the loop around it all the same. */
static void store_loops(const struct finder *finder, struct instruction *instructions)
{
	uint32_t following = 0;
	for (uint32_t i = finder->count; i--;) {
		instructions[i].loop = instructions[i].flow == FLOW_PADDING ? following : 0;
		following =
			instructions[i].flow == FLOW_PADDING ? following : finder->nodes[i].loop;
	}
	for (uint32_t i = 0; i < finder->count; i++) {
		uint32_t around =
			i ? common_loop(finder, instructions[i - 1].loop, instructions[i].loop) : 0;
		uint32_t own = finder->nodes[i].loop;
		instructions[i].loop =
			loop_at(finder, around)->depth > loop_at(finder, own)->depth ? around : own;
	}
}

GArray *loops_find(GArray *instructions)
{
	g_autofree struct node *nodes = g_new0(struct node, instructions->len + 1);
	g_autoptr(GArray) cases = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) path = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GArray) pending = g_array_new(false, false, sizeof(uint32_t));
	GArray *loops = g_array_set_size(g_array_new(false, true, sizeof(struct loop)), 1);
	struct finder finder = {
		.instructions = (struct instruction *)instructions->data,
		.count = instructions->len,
		.nodes = nodes,
		.cases = cases,
		.loops = loops,
		.path = path,
		.pending = pending,
	};
	nodes[finder.count].target = NO_NODE;
	find_targets(&finder, instructions);
	find_cases(&finder);
	find_nested_loops(&finder);
	store_loops(&finder, (struct instruction *)instructions->data);
	return loops;
}
