#include "query/summary.h"

#include <math.h>

#include "query/scan.h"

static uint8_t *cut_reasons(const struct profile *profile)
{
	uint8_t *reasons = g_new(uint8_t, profile_count(profile, PROFILE_STACKS));
	reasons[0] = CUT_FILE_DAMAGED;
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		reasons[id] = stack->parent ? reasons[stack->parent]
					    : profile_cut_reason(profile, stack->location);
	}
	return reasons;
}

/* Sums over samples, from which their number and their variance follow. */
struct sample_sums {
	int64_t count;
	double sizes;
	double squares;
};

/* A row may stand for several samples. The counter is 0 in those of further events. */
static void add_to_sums(struct sample_sums *sums, const int64_t *values, const int64_t *counts,
			size_t rows)
{
	struct sample_sums block = { 0 };
	for (size_t i = 0; i < rows; i++) {
		double value = (double)values[i];
		int64_t count = counts && counts[i] > 1 ? counts[i] : 1;
		cost_add(&block.count, values[i] ? count : 0);
		block.sizes += fabs(value);
		block.squares += count == 1 ? value * value : value * value / (double)count;
	}
	cost_add(&sums->count, block.count);
	sums->sizes += block.sizes;
	sums->squares += block.squares;
}

/* Returns whether any sample is negative. */
static bool add_costs(const struct query *query, struct summary *summary)
{
	const struct profile *profile = query->profile;
	enum metric_rule rule = query_rule(query);
	bool sampled = profile_metric(profile, query->metric)->sampled;
	uint32_t counter = sampled ? profile_find_metric(profile, "samples") : 0;
	g_autofree uint8_t *reasons = cut_reasons(profile);
	struct sample_sums sums = { 0 };
	int64_t total = 0;
	int64_t signs = 0;

	AUTO(query_scan) scan = query_scan_new(query);
	for (size_t count; (count = query_scan_next(scan));) {
		const int64_t *stacks = query_scan_column(scan, SAMPLE_STACK);
		const int64_t *counts = counter ? query_scan_unfiltered(scan, counter) : NULL;
		const int64_t *values = query_scan_values(scan, query->metric);
		for (size_t i = 0; i < count; i++) {
			uint8_t reason = reasons[stacks[i]];
			if (reason)
				summary->cut[reason] =
					metric_combine(rule, summary->cut[reason], values[i]);
			total = metric_combine(rule, total, values[i]);
			signs |= values[i];
		}
		if (sampled)
			add_to_sums(&sums, values, counts, count);
	}
	for (size_t reason = CUT_NONE + 1; reason < CUT_REASON_COUNT; reason++)
		summary->truncated = metric_combine(rule, summary->truncated, summary->cut[reason]);
	summary->total = total;
	summary->samples = sums.count;
	summary->period = sums.sizes > 0 ? sums.squares / sums.sizes : 0;
	return signs < 0;
}

static int64_t measure_magnitude(const struct query *query)
{
	g_autofree int64_t *costs = query_costs(query, query->metric, SAMPLE_STACK);
	int64_t magnitude = 0;
	for (size_t id = 0; id < query_id_count(query, SAMPLE_STACK); id++)
		magnitude = metric_combine(query_rule(query), magnitude, cost_size(costs[id]));
	return magnitude;
}

static uint32_t count_processes(const struct query *query)
{
	const struct profile *profile = query->profile;
	g_autofree int64_t *costs = query_costs(query, query->metric, SAMPLE_THREAD);
	g_autofree bool *seen = g_new0(bool, profile_count(profile, PROFILE_PROCESSES));
	uint32_t count = 0;
	table_for_each(id, &profile->tables[PROFILE_THREADS]) {
		bool *counted = &seen[profile_thread(profile, id)->process];
		count += costs[id] && !*counted;
		*counted |= costs[id] != 0;
	}
	return count;
}

void summary_compute(const struct query *query, struct summary *summary)
{
	*summary = (struct summary){ 0 };
	bool any_negative = add_costs(query, summary);
	summary->magnitude = any_negative ? measure_magnitude(query) : summary->total;
	summary->unfiltered_total = query_filters_anything(query)
					    ? samples_total(query->profile, query->metric)
					    : summary->total;
	if (query_rule(query) == METRIC_PEAK)
		summary->processes = count_processes(query);
	table_for_each(id, &query->profile->tables[PROFILE_RUNS]) {
		cost_add(&summary->lost, profile_run(query->profile, id)->lost_samples);
		cost_add(&summary->unsampled_ns, profile_run(query->profile, id)->unsampled_ns);
	}
}
