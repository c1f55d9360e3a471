#include "query/annotate/places.h"

#include "query/graph.h"
#include "query/scan.h"

/* Only stacks with some cost at or below them are in the lists of children. */
struct stack_node {
	int64_t total;
	uint32_t first_child;
	uint32_t next_sibling;
};

struct places {
	const struct profile *profile;
	struct groups *functions;
	enum metric_rule rule;
	int64_t *self;		  /* by stack */
	struct stack_node *nodes; /* by stack; node 0 is above the roots */
	bool *has_cost;		  /* by location */
	struct call_graph *graph; /* this and the next are NULL unless calls come as arcs */
	int64_t *arc_costs;
};

struct measure {
	const struct places *places;
	struct place_costs *costs;
	const GArray *links;
	uint32_t *first_link; /* by location; these and the next are an index plus one */
	uint32_t *next_link;
	uint32_t *place_marks; /* how often each is on the current stack, or when it was last met */
	GArray *call_marks;
};

#define for_each_link(link, measure, location)                                                  \
	for (const struct place_link *link = link_at(measure, (measure)->first_link[location]); \
	     link; link = link_after(measure, link))

static const struct place_link *link_at(const struct measure *measure, uint32_t number)
{
	return number ? &g_array_index(measure->links, struct place_link, number - 1) : NULL;
}

static const struct place_link *link_after(const struct measure *measure,
					   const struct place_link *link)
{
	return link_at(measure, measure->next_link[link - link_at(measure, 1)]);
}

static void link_stacks(struct places *places, bool leaves_only)
{
	for (uint32_t id = profile_count(places->profile, PROFILE_STACKS) - 1; id; id--) {
		struct stack_node *node = &places->nodes[id];
		if (!places->self[id] && !node->first_child)
			continue;
		const struct stack *stack = profile_stack(places->profile, id);
		struct stack_node *parent = &places->nodes[leaves_only ? 0 : stack->parent];
		node->total = metric_combine(places->rule, node->total, places->self[id]);
		parent->total = metric_combine(places->rule, parent->total, node->total);
		node->next_sibling = parent->first_child;
		parent->first_child = id;
		places->has_cost[stack->location] = true;
	}
}

struct places *places_new(const struct query *query, struct groups *functions)
{
	const struct profile *profile = query->profile;
	struct places *places = g_new0(struct places, 1);
	places->profile = profile;
	places->functions = functions;
	places->rule = query_rule(query);
	places->self = query_costs(query, query->metric, SAMPLE_STACK);
	places->nodes = g_new0(struct stack_node, profile_count(profile, PROFILE_STACKS));
	places->has_cost = g_new0(bool, profile_count(profile, PROFILE_LOCATIONS));
	link_stacks(places, query->lacks_call_sites);
	if (query->lacks_call_sites || query_call_data(query) != CALLS_AS_ARCS)
		return places;
	places->graph = call_graph_new(query, functions);
	places->arc_costs = query_arc_costs(query);
	table_for_each(id, &profile->tables[PROFILE_ARCS])
		places->has_cost[profile_arc(profile, id)->caller] |= places->arc_costs[id] != 0;
	return places;
}

void places_free(struct places *places)
{
	g_clear_pointer(&places->graph, call_graph_free);
	g_free(places->arc_costs);
	g_free(places->has_cost);
	g_free(places->nodes);
	g_free(places->self);
	g_free(places);
}

bool places_location_has_cost(const struct places *places, uint32_t location)
{
	return places->has_cost[location] && !profile_cut_reason(places->profile, location);
}

bool places_have_upper_bounds(const struct places *places)
{
	return places->graph && places->graph->upper_bounds;
}

static uint32_t intern_call(struct measure *measure, const struct place_link *link, uint32_t callee)
{
	struct place_call key = { link->place, link->inlined ?: callee, .is_inlined = true };
	uint32_t id = table_intern(&measure->costs->calls, &key);
	if (id >= measure->call_marks->len)
		g_array_set_size(measure->call_marks, 2 * id);
	((struct place_call *)table_row(&measure->costs->calls, id))->is_inlined &=
		link->inlined != 0;
	return id;
}

/* Only the outermost visit counts, since its cost includes those of the inner ones. */
static void visit(const struct measure *measure, uint32_t *visits, bool leaving, int64_t *total,
		  int64_t cost)
{
	if (leaving)
		--*visits;
	else if (!(*visits)++)
		*total = metric_combine(measure->places->rule, *total, cost);
}

static void visit_call(struct measure *measure, uint32_t id, bool leaving, int64_t cost)
{
	struct place_call *call = table_row(&measure->costs->calls, id);
	visit(measure, &g_array_index(measure->call_marks, uint32_t, id), leaving, &call->cost,
	      cost);
}

static void visit_stack(struct measure *measure, uint32_t id, uint32_t parent, bool leaving)
{
	const struct places *places = measure->places;
	uint32_t location = profile_stack(places->profile, id)->location;
	int64_t total = places->nodes[id].total;
	for_each_link(link, measure, profile_stack(places->profile, parent)->location) {
		if (link->inlined || !parent)
			continue;
		uint32_t callee = groups_outermost(places->functions, location);
		visit_call(measure, intern_call(measure, link, callee), leaving, total);
	}
	for_each_link(link, measure, location) {
		struct place_cost *cost = &measure->costs->of[link->place];
		visit(measure, &measure->place_marks[link->place], leaving, &cost->total, total);
		if (link->inlined)
			visit_call(measure, intern_call(measure, link, 0), leaving, total);
		else if (!leaving)
			cost->self = metric_combine(places->rule, cost->self, places->self[id]);
	}
}

static void measure_stacks(struct measure *measure)
{
	const struct stack_node *nodes = measure->places->nodes;
	g_autoptr(GArray) path = g_array_new(false, true, sizeof(uint32_t));
	g_array_set_size(path, 1);
	for (uint32_t next = nodes[0].first_child; next || path->len > 1;) {
		uint32_t top = g_array_index(path, uint32_t, path->len - 1);
		if (next) {
			visit_stack(measure, next, top, false);
			g_array_append_val(path, next);
			next = nodes[next].first_child;
		} else {
			g_array_set_size(path, path->len - 1);
			visit_stack(measure, top, g_array_index(path, uint32_t, path->len - 1),
				    true);
			next = nodes[top].next_sibling;
		}
	}
}

/* What one function's calls add to a place. */
struct share {
	uint32_t place;
	uint32_t function;
	int64_t cost;
};

static void add_share(struct table *shares, const struct place_link *link, int64_t cost)
{
	struct share key = { link->place, link->function, 0 };
	cost_add(&((struct share *)table_row(shares, table_intern(shares, &key)))->cost, cost);
}

static void add_arc(struct measure *measure, struct table *shares, uint32_t id, uint32_t mark)
{
	const struct places *places = measure->places;
	const struct call_vertex *vertices = places->graph->vertices;
	const struct arc *arc = profile_arc(places->profile, id);
	uint32_t callee = groups_outermost(places->functions, arc->callee);
	for_each_link(link, measure, arc->caller) {
		bool returns_here = vertices[link->function].cycle == vertices[callee].cycle;
		struct place_call *call =
			table_row(&measure->costs->calls, intern_call(measure, link, callee));
		cost_add(&call->cost, places->arc_costs[id]);
		cost_add(&call->calls, link->inlined ? 0 : arc->calls);
		call->is_bound |= returns_here;
		measure->costs->of[link->place].is_bound |= returns_here;
		if (measure->place_marks[link->place] != mark)
			add_share(shares, link, places->arc_costs[id]);
		measure->place_marks[link->place] = mark;
	}
}

/* Calls that come back count again and again, but nothing costs more than its function. */
static void measure_arcs(struct measure *measure, size_t count)
{
	const struct places *places = measure->places;
	SCOPED(table) shares;
	table_init(&shares, sizeof(struct share), offsetof(struct share, cost));
	uint32_t mark = 0;
	table_for_each(id, &places->profile->tables[PROFILE_STACKS]) {
		mark++;
		for_each_link(link, measure, profile_stack(places->profile, id)->location) {
			if (places->self[id] && measure->place_marks[link->place] != mark)
				add_share(&shares, link, places->self[id]);
			measure->place_marks[link->place] = mark;
		}
	}
	table_for_each(id, &places->profile->tables[PROFILE_ARCS]) {
		if (places->arc_costs[id])
			add_arc(measure, &shares, id, ++mark);
	}

	struct place_cost *costs = measure->costs->of;
	for (size_t place = 0; place < count; place++)
		costs[place].total = 0;
	table_for_each(id, &shares) {
		const struct share *share = table_row(&shares, id);
		int64_t limit = places->graph->vertices[share->function].total;
		cost_add(&costs[share->place].total,
			 costs[share->place].is_bound ? MIN(share->cost, limit) : share->cost);
	}
	table_for_each(id, &measure->costs->calls) {
		struct place_call *call = table_row(&measure->costs->calls, id);
		if (call->is_bound)
			call->cost = MIN(call->cost, costs[call->place].total);
	}
}

static int compare_calls(const void *left, const void *right)
{
	const struct place_call *a = left;
	const struct place_call *b = right;
	if (a->place != b->place)
		return a->place < b->place ? -1 : 1;
	if (a->cost != b->cost)
		return a->cost > b->cost ? -1 : 1;
	return (a->callee > b->callee) - (a->callee < b->callee);
}

static void attach_calls(struct place_costs *costs)
{
	struct table *calls = &costs->calls;
	table_drop_index(calls);
	qsort(table_row(calls, 1), calls->count - 1, calls->row_size, compare_calls);
	table_for_each(id, calls) {
		const struct place_call *call = table_row(calls, id);
		if (!costs->of[call->place].call_count++)
			costs->of[call->place].calls = call;
	}
}

struct place_costs *places_measure(const struct places *places, const GArray *links, size_t count)
{
	struct place_costs *costs = g_new0(struct place_costs, 1);
	costs->of = g_new0(struct place_cost, count);
	table_init(&costs->calls, sizeof(struct place_call), offsetof(struct place_call, cost));

	g_autofree uint32_t *first_link =
		g_new0(uint32_t, profile_count(places->profile, PROFILE_LOCATIONS));
	g_autofree uint32_t *next_link = g_new(uint32_t, links->len);
	for (uint32_t i = 0; i < links->len; i++) {
		uint32_t *first = &first_link[g_array_index(links, struct place_link, i).location];
		next_link[i] = *first;
		*first = i + 1;
	}
	g_autofree uint32_t *place_marks = g_new0(uint32_t, count);
	g_autoptr(GArray) call_marks = g_array_new(false, true, sizeof(uint32_t));
	struct measure measure = {
		places, costs, links, first_link, next_link, place_marks, call_marks,
	};
	measure_stacks(&measure);
	if (places->graph)
		measure_arcs(&measure, count);
	attach_calls(costs);
	return costs;
}

void place_costs_free(struct place_costs *costs)
{
	table_deinit(&costs->calls);
	g_free(costs->of);
	g_free(costs);
}
