#include "query/contexts.h"

#include "query/scan.h"

#define CONTEXTS_NOTE \
	"These stacks know a function's own cost as one whole; any split by line or inlined call is estimated from all its calls."

static bool has_contexts(const struct profile *profile, uint32_t thread)
{
	uint32_t run = profile_process(profile, profile_thread(profile, thread)->process)->run;
	return profile_run(profile, run)->flags & RUN_HAS_CONTEXTS;
}

static void drop_samples(struct profile *profile)
{
	uint32_t count = profile_count(profile, PROFILE_THREADS);
	g_autofree bool *kept = g_new(bool, count);
	bool has_any = false;
	for (uint32_t thread = 0; thread < count; thread++) {
		kept[thread] = !has_contexts(profile, thread);
		has_any |= !kept[thread];
	}
	if (!has_any)
		return;
	struct query others = query_of_all(profile);
	others.kept_threads = kept;
	query_apply_to_samples(&others);
}

void contexts_replace_samples(struct profile *profile)
{
	drop_samples(profile);
	int64_t values[PROFILE_MAX_METRICS] = { 0 };
	table_for_each(id, &profile->tables[PROFILE_CONTEXT_COSTS]) {
		const struct context_cost *cost = profile_context_cost(profile, id);
		if (!cost->metric || !has_contexts(profile, cost->thread))
			continue;
		values[cost->metric - 1] = cost->value;
		samples_add(profile,
			    &(struct sample){ cost->time, cost->stack, .thread = cost->thread },
			    values);
		values[cost->metric - 1] = 0;
	}
	profile->tables[PROFILE_CONTEXT_COSTS].count = 1;
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		if (!(profile_run(profile, id)->flags & RUN_HAS_CONTEXTS))
			continue;
		struct run *run = profile_change(profile, PROFILE_RUNS, id);
		run->flags &= ~(RUN_HAS_CONTEXTS | RUN_ARCS_ONLY);
		profile_add_note(profile, (struct note){ CONTEXTS_NOTE, id });
	}
}
