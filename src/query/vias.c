#include "query/vias.h"

#include "query/own_code.h"
#include "query/own_stacks.h"
#include "query/scan.h"

/* The top own functions are added if they have less self cost than this, and more than that. */
#define MAX_OWN_SELF_SHARE 0.5
#define MIN_CHARGED_SHARE 0.1
#define TOP_OWN_COUNT 5

/* A node of a tree, or with no parent a row of another view. */
struct place {
	uint32_t parent;
	uint32_t group;
	/* not in the key */
	const char *via;
	int64_t via_cost;
};

struct way {
	const char *via;
	uint64_t place;
	/* not in the key */
	int64_t cost;
};

struct finder {
	struct rows *rows;
	struct table places;
	struct table ways;
	uint32_t *of_stacks; /* for a tree: the place of each, once it is known */
};

static uint32_t place_below(struct finder *finder, uint32_t parent, uint32_t group)
{
	return table_intern(&finder->places, &(struct place){ .parent = parent, .group = group });
}

static uint32_t place_of_stack(struct finder *finder, uint32_t stack)
{
	const struct profile *profile = finder->rows->groups->profile;
	uint32_t chain[PROFILE_MAX_INLINE_DEPTH];
	if (!finder->of_stacks) {
		groups_of_location(finder->rows->groups, profile_stack(profile, stack)->location,
				   chain);
		return place_below(finder, 0, chain[0]);
	}
	g_autoptr(GArray) unknown = g_array_new(false, false, sizeof(uint32_t));
	for (; stack && !finder->of_stacks[stack]; stack = profile_stack(profile, stack)->parent)
		g_array_append_val(unknown, stack);
	uint32_t place = finder->of_stacks[stack];
	for (size_t i = unknown->len; i--;) {
		stack = g_array_index(unknown, uint32_t, i);
		for (size_t count = groups_of_location(
			     finder->rows->groups, profile_stack(profile, stack)->location, chain);
		     count--;)
			place = place_below(finder, place, chain[count]);
		finder->of_stacks[stack] = place;
	}
	return place;
}

static void find_ways(struct finder *finder, const struct query *query)
{
	const struct profile *profile = query->profile;
	struct query whole = query_with_whole_stacks(query);
	g_autofree int64_t *costs = query_costs(&whole, query->metric, SAMPLE_STACK);
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct own_stack *own = own_stacks_get(profile, id);
		if (!costs[id] || !own->via)
			continue;
		struct way key = { .via = profile_function(profile, own->via)->name,
				   .place = place_of_stack(finder, own->stack) };
		struct way *way = table_row(&finder->ways, table_intern(&finder->ways, &key));
		way->cost = metric_combine(query_rule(query), way->cost, costs[id]);
	}
	table_for_each(id, &finder->ways) {
		const struct way *way = table_row(&finder->ways, id);
		struct place *place = table_row(&finder->places, way->place);
		if (cost_size(way->cost) > cost_size(place->via_cost)) {
			place->via = way->via;
			place->via_cost = way->cost;
		}
	}
}

void vias_add(struct rows *rows, const struct query *query)
{
	if (!query->shows_own || grouping_is_by_owner(rows->groups->by))
		return;
	bool is_tree = rows->view == VIEW_TREE;
	g_autofree uint32_t *of_stacks =
		is_tree ? g_new0(uint32_t, profile_count(query->profile, PROFILE_STACKS)) : NULL;
	struct finder finder = { .rows = rows, .of_stacks = of_stacks };
	table_init(&finder.places, sizeof(struct place), offsetof(struct place, via));
	table_init(&finder.ways, sizeof(struct way), offsetof(struct way, cost));
	find_ways(&finder, query);
	g_autofree uint32_t *at_depth = g_new0(uint32_t, rows->list->len + 1);
	for (size_t i = 0; i < rows->list->len; i++) {
		struct cost_row *row = rows_get(rows, i);
		if (row->role == ROW_CALLER || row->role == ROW_CALLEE)
			continue;
		uint32_t id =
			place_below(&finder, is_tree ? at_depth[row->depth - 1] : 0, row->group);
		at_depth[row->depth] = id;
		const struct place *place = table_row(&finder.places, id);
		row->via = place->via;
		row->via_cost = place->via_cost;
	}
	table_deinit(&finder.places);
	table_deinit(&finder.ways);
}

/* Without stacks, since estimating those for a profile of call arcs takes time. */
static bool are_libraries_dominant(const struct profile *profile, const int64_t *stack_costs,
				   size_t stack_count)
{
	g_autofree uint8_t *standings = own_code_judge(profile);
	double own = 0, all = 0;
	for (uint32_t id = 1; id < stack_count; id++) {
		uint32_t frame =
			profile_location(profile, profile_stack(profile, id)->location)->frame;
		double cost = (double)cost_size(stack_costs[id]);
		own += standings[profile_frame(profile, frame)->function] == STANDING_OWN ? cost
											  : 0;
		all += cost;
	}
	return own < MAX_OWN_SELF_SHARE * all;
}

bool vias_are_worth_adding(const struct query *query)
{
	if (query->shows_own)
		return false;
	g_autofree int64_t *costs = query_costs(query, query->metric, SAMPLE_STACK);
	return are_libraries_dominant(query->profile, costs, query_id_count(query, SAMPLE_STACK));
}

bool vias_is_own_function(const struct group *group)
{
	return *group->name != '[';
}

struct rows *vias_find_top_own(struct query *query)
{
	query_show_own(query);
	AUTO(rows) rows = rows_flat(query, BY_FUNCTION, NULL);
	if (!rows)
		return NULL;
	double charged = 0;
	for (size_t i = rows->list->len; i--;) {
		const struct cost_row *row = rows_get(rows, i);
		if (row->self && vias_is_own_function(groups_get(rows->groups, row->group)))
			charged += (double)cost_size(row->self);
		else
			g_array_remove_index_fast(rows->list, i);
	}
	if (charged < MIN_CHARGED_SHARE * (double)rows->summary.magnitude)
		return NULL;
	rows_limit(rows, &(struct row_limits){ .max_count = TOP_OWN_COUNT, .min_share = 0.01 });
	rows->hidden = 0;
	vias_add(rows, query);
	return rows->list->len ? g_steal_pointer(&rows) : NULL;
}
