#include "query/concurrency.h"

#include <math.h>

#include "query/activity.h"
#include "query/origins.h"
#include "query/scan.h"
#include "query/summary.h"

#define PERIODS_IN_SLICE 10
#define MAX_SLICES (1 << 20)
#define SEVERAL_THREADS UINT32_MAX
#define NS_PER_TIME_UNIT 1000.0

struct slice {
	double load;
	uint32_t thread; /* the only one that ran, 0, or SEVERAL_THREADS */
};

struct slices {
	struct slice *all;
	size_t count;
	double start;
	double width;
};

static size_t slice_at(const struct slices *slices, double time)
{
	return (size_t)CLAMP((time - slices->start) / slices->width, 0, (double)slices->count - 1);
}

/* A sample stands for the time just before it, which is at most a slice unless it was thinned. */
static void spread(struct slices *slices, const struct sample *sample, int64_t cost)
{
	double end = (double)sample->time;
	double length = CLAMP((double)cost / NS_PER_TIME_UNIT, 0, PERIODS_IN_SLICE * slices->width);
	double start = MAX(end - length, slices->start);
	for (size_t i = slice_at(slices, start); i <= slice_at(slices, end); i++) {
		double from = slices->start + (double)i * slices->width;
		struct slice *slice = &slices->all[i];
		slice->load +=
			MAX(MIN(end, from + slices->width) - MAX(start, from), 0) / slices->width;
		slice->thread = !slice->thread || slice->thread == sample->thread ? sample->thread
										  : SEVERAL_THREADS;
	}
}

/* Other threads run whatever they are running, so no filter of stacks applies here. */
static void find_loads(struct concurrency *concurrency, struct slices *slices, struct query query)
{
	query.kept_images = NULL;
	query.function_matches = NULL;
	g_autofree bool *has_run = g_new0(bool, profile_count(query.profile, PROFILE_THREADS));
	AUTO(query_scan) scan = query_scan_new(&query);
	struct sample sample;
	for (const int64_t *values; (values = query_scan_sample(scan, &sample));) {
		if (values[query.metric - 1] <= 0)
			continue;
		spread(slices, &sample, values[query.metric - 1]);
		concurrency->thread_count += !has_run[sample.thread];
		has_run[sample.thread] = true;
	}
	for (struct slice *slice = slices->all; slice < slices->all + slices->count; slice++)
		slice->load =
			MIN(slice->load, slice->thread == SEVERAL_THREADS
						 ? MIN(concurrency->thread_count, SAMPLE_MAX_CPUS)
						 : 1);
}

static void add_share(GArray *shares, size_t threads, double share)
{
	if (share <= 0)
		return;
	g_array_set_size(shares, MAX(shares->len, threads + 1));
	g_array_index(shares, double, threads) += share;
}

static void summarise(struct concurrency *concurrency, const struct slices *slices)
{
	double part = 1 / (double)slices->count;
	for (size_t i = 0; i < slices->count; i++) {
		double load = slices->all[i].load, whole = floor(load);
		concurrency->mean += load * part;
		add_share(concurrency->shares, (size_t)whole, (1 - (load - whole)) * part);
		add_share(concurrency->shares, (size_t)whole + 1, (load - whole) * part);
	}
	for (size_t column = 0; column < CONCURRENCY_COLUMNS; column++) {
		size_t first = column * slices->count / CONCURRENCY_COLUMNS;
		size_t end = MAX((column + 1) * slices->count / CONCURRENCY_COLUMNS, first + 1);
		for (size_t i = first; i < end; i++)
			concurrency->timeline[column] +=
				slices->all[i].load / (double)(end - first);
	}
}

static void find_alone(struct concurrency *concurrency, const struct slices *slices,
		       const struct query *query)
{
	size_t stack_count = profile_count(query->profile, PROFILE_STACKS);
	g_autofree int64_t *costs = g_new0(int64_t, stack_count);
	AUTO(query_scan) scan = query_scan_new(query);
	struct sample sample;
	for (const int64_t *values; (values = query_scan_sample(scan, &sample));) {
		int64_t cost = values[query->metric - 1];
		double load = slices->all[slice_at(slices, (double)sample.time)].load;
		int64_t alone =
			load <= 1 ? cost : (int64_t)((double)cost * MAX(2 - load, 0) / load);
		cost_add(&concurrency->cpu_time, cost);
		cost_add(&concurrency->alone_time, alone);
		cost_add(&costs[sample.stack], alone);
	}
	concurrency->alone_costs = stack_costs_list(costs, stack_count);
}

struct concurrency *concurrency_new(const struct query *query)
{
	struct query cpu = *query;
	cpu.metric = profile_find_metric(query->profile, "cpu");
	if (!cpu.metric || query->spans || profile_count(query->profile, PROFILE_RUNS) != 2 ||
	    !profile_has_trait(query->profile, RUN_SAMPLES_EVENTS))
		return NULL;
	struct summary summary;
	summary_compute(&cpu, &summary);
	int64_t start = MAX(query->since, 0), end = MIN(query->until, activity_find_end(query));
	if (summary.period <= 0 || end <= start)
		return NULL;

	double duration = (double)(end - start);
	double wanted = duration * NS_PER_TIME_UNIT / (summary.period * PERIODS_IN_SLICE);
	size_t count = (size_t)CLAMP(wanted, 1, MAX_SLICES);
	g_autofree struct slice *all = g_new0(struct slice, count);
	struct slices slices = { .all = all,
				 .count = count,
				 .start = (double)start,
				 .width = duration / (double)count };
	struct concurrency *concurrency = g_new(struct concurrency, 1);
	*concurrency = (struct concurrency){ .start = start,
					     .end = end,
					     .shares = g_array_new(false, true, sizeof(double)) };
	find_loads(concurrency, &slices, cpu);
	summarise(concurrency, &slices);
	find_alone(concurrency, &slices, &cpu);
	return concurrency;
}

void concurrency_free(struct concurrency *concurrency)
{
	g_array_unref(concurrency->shares);
	g_array_unref(concurrency->alone_costs);
	g_free(concurrency);
}
