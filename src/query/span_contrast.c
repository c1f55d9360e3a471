#include "query/span_contrast.h"

#include <math.h>

#include "query/span_cover.h"
#include "query/summary.h"

/* A caller whose callee has this much of its time is only the way there. */
#define NEARLY_ALL 0.99

struct node {
	uint32_t parent;
	uint32_t group;
	/* not in the key */
	struct call_means means;
	uint32_t first_child; /* of those that are shown, as is the next */
	uint32_t next_sibling;
	bool is_shown;
};

struct builder {
	const struct query *query;
	struct span_contrast *contrast;
	struct table nodes;
	uint32_t *stack_nodes;
};

static struct node *node_at(const struct builder *builder, uint32_t id)
{
	return table_row(&builder->nodes, id);
}

/* Recursion takes one row, and so does a stack's whole part in the kernel: its last function. */
static uint32_t descend(struct builder *builder, uint32_t id, uint32_t group)
{
	const struct groups *groups = builder->contrast->groups;
	const struct node *node = node_at(builder, id);
	if (id && node->group == group)
		return id;
	if (id && groups_get(groups, node->group)->kernel && groups_get(groups, group)->kernel)
		id = node->parent;
	return table_intern(&builder->nodes, &(struct node){ .parent = id, .group = group });
}

static void place_stacks(struct builder *builder)
{
	const struct profile *profile = builder->query->profile;
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	builder->stack_nodes[0] = descend(builder, 0, GROUP_CUT);
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		uint32_t node = stack->parent ? builder->stack_nodes[stack->parent] : 0;
		size_t count =
			groups_of_location(builder->contrast->groups, stack->location, chain);
		while (count)
			node = descend(builder, node, chain[--count]);
		builder->stack_nodes[id] = node;
	}
}

static void add_costs(struct builder *builder, const struct span_cover *cover,
		      enum contrast_side side, bool is_wait)
{
	struct span_contrast *contrast = builder->contrast;
	struct query query = *builder->query;
	query.metric = profile_find_metric(query.profile, is_wait ? "wait" : "cpu");
	if (!query.metric || !contrast->calls[side])
		return;
	/* The range has chosen the calls, and each of them counts whole. */
	query.since = INT64_MIN;
	query.until = INT64_MAX;
	query.cover = (struct span_cover *)cover;
	struct summary summary;
	g_autofree int64_t *costs = summary_compute_costs(&query, &summary);
	cost_add(&contrast->slow_samples, side == CONTRAST_SLOW ? summary.samples : 0);
	for (uint32_t id = 0; id < profile_count(query.profile, PROFILE_STACKS); id++) {
		struct call_means *means = &node_at(builder, builder->stack_nodes[id])->means;
		(is_wait ? means->wait : means->cpu)[side] +=
			(double)costs[id] / (double)contrast->calls[side];
	}
}

/* An unfinished call may be known to be slow, but never to be typical. */
static void add_side(struct builder *builder, const struct span_list *list,
		     const struct span_group *group, enum contrast_side side)
{
	struct span_contrast *contrast = builder->contrast;
	bool is_slow = side == CONTRAST_SLOW;
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	double total = 0;
	for (size_t rank = is_slow ? 0 : group->chosen;
	     rank < (is_slow ? group->chosen : group->count); rank++) {
		const struct timed_span *span = span_list_row(list, group, rank);
		if (!is_slow && (span->flags & SPAN_UNFINISHED))
			continue;
		g_array_append_val(ids, group->spans[rank].id);
		contrast->calls[side] += span->weight;
		total += (double)span->duration_ns * span->weight;
	}
	contrast->duration[side] = total / (double)MAX(contrast->calls[side], 1);
	AUTO(span_cover) cover = span_cover_new(list->profile, ids, SPANS_COUNT_EACH);
	add_costs(builder, cover, side, false);
	add_costs(builder, cover, side, true);
}

static void add_to_callers(struct builder *builder)
{
	for (uint32_t id = builder->nodes.count; --id;) {
		const struct node *node = node_at(builder, id);
		struct call_means *sum = node->parent ? &node_at(builder, node->parent)->means
						      : &builder->contrast->whole;
		for (enum contrast_side side = 0; side < CONTRAST_SIDE_COUNT; side++) {
			sum->cpu[side] += node->means.cpu[side];
			sum->wait[side] += node->means.wait[side];
		}
	}
}

static int compare_extras(const void *left, const void *right, void *builder)
{
	double a = call_means_extra(&node_at(builder, *(const uint32_t *)left)->means);
	double b = call_means_extra(&node_at(builder, *(const uint32_t *)right)->means);
	return (a > b) - (a < b);
}

/* Returns the first root. */
static uint32_t link_shown(struct builder *builder, double least)
{
	g_autoptr(GArray) shown = g_array_new(false, false, sizeof(uint32_t));
	for (uint32_t id = builder->nodes.count; --id;) {
		struct node *node = node_at(builder, id);
		double extra = call_means_extra(&node->means);
		if (!node->is_shown && !(extra > 0 && extra >= least))
			continue;
		if (node->parent)
			node_at(builder, node->parent)->is_shown = true;
		g_array_append_val(shown, id);
	}
	g_array_sort_with_data(shown, compare_extras, builder);
	uint32_t first_root = 0;
	for (size_t i = 0; i < shown->len; i++) {
		uint32_t id = g_array_index(shown, uint32_t, i);
		struct node *node = node_at(builder, id);
		uint32_t *first =
			node->parent ? &node_at(builder, node->parent)->first_child : &first_root;
		node->next_sibling = *first;
		*first = id;
	}
	return first_root;
}

static double time_of(const struct node *node, enum contrast_side side)
{
	return node->means.cpu[side] + node->means.wait[side];
}

/* Passes over `main` and the like, through which all calls come, but not the span's function. */
static uint32_t skip_common_callers(const struct builder *builder, uint32_t id, const char *name)
{
	for (;;) {
		const struct node *node = node_at(builder, id);
		const struct node *child = node_at(builder, node->first_child);
		if (!node->first_child || child->next_sibling || !time_of(node, CONTRAST_OTHER) ||
		    g_str_equal(groups_get(builder->contrast->groups, node->group)->name, name) ||
		    time_of(child, CONTRAST_SLOW) < NEARLY_ALL * time_of(node, CONTRAST_SLOW) ||
		    time_of(child, CONTRAST_OTHER) < NEARLY_ALL * time_of(node, CONTRAST_OTHER))
			return id;
		id = node->first_child;
	}
}

static void list_rows(const struct builder *builder, uint32_t top)
{
	uint32_t id = top, depth = 1;
	for (;;) {
		const struct node *node = node_at(builder, id);
		struct contrast_row row = { .group = node->group,
					    .depth = depth,
					    .means = node->means };
		g_array_append_val(builder->contrast->rows, row);
		if (node->first_child) {
			id = node->first_child;
			depth++;
			continue;
		}
		for (; id != top && !node_at(builder, id)->next_sibling; depth--)
			id = node_at(builder, id)->parent;
		if (id == top)
			return;
		id = node_at(builder, id)->next_sibling;
	}
}

struct span_contrast *span_contrast_new(const struct query *query, const struct span_list *list,
					const struct span_group *group, double min_share)
{
	struct span_contrast *contrast = g_new0(struct span_contrast, 1);
	contrast->groups = groups_new(query->profile, BY_FUNCTION);
	contrast->rows = g_array_new(false, false, sizeof(struct contrast_row));
	g_autofree uint32_t *stack_nodes =
		g_new(uint32_t, profile_count(query->profile, PROFILE_STACKS));
	struct builder builder = { .query = query,
				   .contrast = contrast,
				   .stack_nodes = stack_nodes };
	table_init(&builder.nodes, sizeof(struct node), offsetof(struct node, means));
	place_stacks(&builder);
	for (enum contrast_side side = 0; side < CONTRAST_SIDE_COUNT; side++)
		add_side(&builder, list, group, side);
	add_to_callers(&builder);
	double least = min_share * fabs(call_means_extra(&contrast->whole));
	for (uint32_t root = link_shown(&builder, least); root;
	     root = node_at(&builder, root)->next_sibling)
		list_rows(&builder, skip_common_callers(&builder, root, group->name));
	table_deinit(&builder.nodes);
	return contrast;
}

void span_contrast_free(struct span_contrast *contrast)
{
	groups_free(contrast->groups);
	g_array_unref(contrast->rows);
	g_free(contrast);
}
