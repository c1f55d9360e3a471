#include "query/annotate/sourced.h"

#include "query/graph.h"
#include "query/scan.h"

void sourced_charge(const struct query *query, const uint32_t *of_locations, int64_t *costs)
{
	const struct profile *profile = query->profile;
	g_autofree int64_t *of_stacks = query_costs(query, query->metric, SAMPLE_STACK);
	g_autofree uint32_t *nearest = g_new0(uint32_t, profile_count(profile, PROFILE_STACKS));
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		nearest[id] = of_locations[stack->location] ?: nearest[stack->parent];
		costs[nearest[id]] =
			metric_combine(query_rule(query), costs[nearest[id]], of_stacks[id]);
	}
	g_autofree int64_t *of_arcs =
		query_call_data(query) == CALLS_AS_ARCS ? query_arc_costs(query) : NULL;
	for (uint32_t id = 1; of_arcs && id < profile_count(profile, PROFILE_ARCS); id++) {
		const struct arc *arc = profile_arc(profile, id);
		if (!of_locations[arc->callee])
			cost_add(&costs[of_locations[arc->caller]], of_arcs[id]);
	}
}
