#include "query/summary.h"

#include <math.h>

#include "query/own_code.h"
#include "query/scan.h"

/* Each thread has a cost for every stack, so more would use memory for little gain. */
#define MAX_THREADS 4
#define MIN_BLOCKS_A_THREAD 8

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

static enum cut_code code_of(const struct profile *profile, uint32_t location)
{
	const struct image *image =
		profile_image(profile, profile_location(profile, location)->image);
	if (image->kind == IMAGE_ANONYMOUS || image->kind == IMAGE_SCRIPT)
		return CUT_IN_GENERATED_CODE;
	return own_code_is_installed(image) ? CUT_IN_INSTALLED_CODE : CUT_IN_OWN_CODE;
}

/* By the outermost frame of each stack, which comes right below the root that gives the reason. */
static void add_cut_code(const struct query *query, const int64_t *costs, const uint8_t *reasons,
			 struct summary *summary)
{
	const struct profile *profile = query->profile;
	g_autofree uint8_t *codes = g_new0(uint8_t, profile_count(profile, PROFILE_STACKS));
	table_for_each(id, &profile->tables[PROFILE_STACKS]) {
		const struct stack *stack = profile_stack(profile, id);
		if (reasons[id] != CUT_NO_UNWIND_INFO)
			continue;
		if (stack->parent)
			codes[id] = profile_stack(profile, stack->parent)->parent
					    ? codes[stack->parent]
					    : code_of(profile, stack->location);
		int64_t *sum = &summary->without_unwind_info[codes[id]];
		*sum = metric_combine(query_rule(query), *sum, costs[id]);
	}
}

/* The sums over a stretch of the samples. */
struct sample_sums {
	const struct query *query;
	struct query_scan *scan;
	int64_t *costs; /* by stack */
	int64_t unfiltered;
	int64_t count;
	double sizes;
	double squares;
};

/* A row may stand for several samples. The counter is 0 in those of further events. */
static void count_samples(struct sample_sums *sums, const int64_t *values, size_t rows)
{
	uint32_t counter = profile_find_metric(sums->query->profile, "samples");
	const int64_t *counts = counter ? query_scan_unfiltered(sums->scan, counter) : NULL;
	struct sample_sums sum = *sums;
	for (size_t i = 0; i < rows; i++) {
		double value = (double)values[i];
		int64_t count = counts && counts[i] > 1 ? counts[i] : 1;
		cost_add(&sum.count, values[i] ? count : 0);
		sum.sizes += fabs(value);
		sum.squares += count == 1 ? value * value : value * value / (double)count;
	}
	*sums = sum;
}

static void *sum_stretch(void *data)
{
	struct sample_sums *sums = data;
	const struct query *query = sums->query;
	enum metric_rule rule = query_rule(query);
	int64_t *costs = sums->costs;
	int64_t unfiltered = 0;
	for (size_t count; (count = query_scan_next(sums->scan));) {
		const int64_t *stacks = query_scan_column(sums->scan, SAMPLE_STACK);
		const int64_t *values = query_scan_values(sums->scan, query->metric);
		const int64_t *all_values = query_scan_unfiltered(sums->scan, query->metric);
		for (size_t i = 0; i < count; i++) {
			costs[stacks[i]] = metric_combine(rule, costs[stacks[i]], values[i]);
			unfiltered = metric_combine(rule, unfiltered, all_values[i]);
		}
		if (profile_metric(query->profile, query->metric)->sampled)
			count_samples(sums, values, count);
	}
	sums->unfiltered = unfiltered;
	query_scan_free(sums->scan);
	return NULL;
}

static void join_sums(struct sample_sums *into, struct sample_sums *from)
{
	enum metric_rule rule = query_rule(into->query);
	for (size_t id = 0, count = query_id_count(into->query, SAMPLE_STACK); id < count; id++)
		into->costs[id] = metric_combine(rule, into->costs[id], from->costs[id]);
	into->unfiltered = metric_combine(rule, into->unfiltered, from->unfiltered);
	cost_add(&into->count, from->count);
	into->sizes += from->sizes;
	into->squares += from->squares;
	g_free(from->costs);
}

static struct sample_sums sum_samples(const struct query *query)
{
	size_t parts = CLAMP(query->profile->sample_blocks->len / MIN_BLOCKS_A_THREAD, 1,
			     MIN(g_get_num_processors(), MAX_THREADS));
	struct sample_sums sums[MAX_THREADS];
	GThread *threads[MAX_THREADS];
	for (size_t part = parts; part--;) {
		sums[part] = (struct sample_sums){
			.query = query,
			.scan = query_scan_new(query),
			.costs = g_new0(int64_t, query_id_count(query, SAMPLE_STACK)),
		};
		query_scan_divide(sums[part].scan, part, parts);
		threads[part] =
			part ? g_thread_try_new("sum", sum_stretch, &sums[part], NULL) : NULL;
		if (!threads[part])
			sum_stretch(&sums[part]);
	}
	for (size_t part = 1; part < parts; part++) {
		if (threads[part])
			g_thread_join(threads[part]);
		join_sums(&sums[0], &sums[part]);
	}
	return sums[0];
}

static void add_stacks(const struct query *query, const int64_t *costs, struct summary *summary)
{
	enum metric_rule rule = query_rule(query);
	g_autofree uint8_t *reasons = cut_reasons(query->profile);
	for (uint32_t id = 0; id < profile_count(query->profile, PROFILE_STACKS); id++) {
		summary->total = metric_combine(rule, summary->total, costs[id]);
		summary->magnitude = metric_combine(rule, summary->magnitude, cost_size(costs[id]));
		if (!reasons[id])
			continue;
		summary->truncated = metric_combine(rule, summary->truncated, costs[id]);
		summary->cut[reasons[id]] =
			metric_combine(rule, summary->cut[reasons[id]], costs[id]);
	}
	if (summary->cut[CUT_NO_UNWIND_INFO])
		add_cut_code(query, costs, reasons, summary);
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

static int64_t sample_bytes_of(const struct query *query)
{
	const struct metric *metric = profile_metric(query->profile, query->metric);
	if (!metric->sampled || g_str_equal(metric->unit, "ns") ||
	    g_str_equal(metric->unit, "samples"))
		return 0;
	int64_t widest = 0;
	table_for_each(id, &query->profile->tables[PROFILE_SETTINGS]) {
		const struct setting *setting = profile_setting(query->profile, id);
		if (g_str_equal(setting->name, "sample-bytes"))
			widest = MAX(widest, g_ascii_strtoll(setting->value, NULL, 10));
	}
	return widest;
}

/*
 * A row of a sampled heap sums any number of samples, so their weight comes from the distance:
 * about that many bytes, or the blocks that fill it. Small blocks thus make counts far noisier than
 * bytes.
 */
static void weigh_heap_samples(const struct query *query, struct summary *summary)
{
	const struct profile *profile = query->profile;
	summary->period = (double)summary->sample_bytes;
	uint32_t bytes = profile_find_metric(profile, "alloc-bytes");
	uint32_t count = profile_find_metric(profile, "alloc-count");
	if (bytes && count && !g_str_equal(profile_metric(profile, query->metric)->unit, "bytes")) {
		g_autofree int64_t *sizes = query_costs(query, bytes, SAMPLE_LABELS);
		g_autofree int64_t *counts = query_costs(query, count, SAMPLE_LABELS);
		double squares = 0, blocks = 0;
		for (size_t id = 0; id < query_id_count(query, SAMPLE_LABELS); id++) {
			squares += fabs((double)counts[id] * share_of(counts[id], sizes[id]));
			blocks += fabs((double)counts[id]);
		}
		summary->period *= blocks > 0 ? squares / blocks : 0;
	}
}

int64_t *summary_compute_costs(const struct query *query, struct summary *summary)
{
	struct sample_sums sums = sum_samples(query);
	*summary = (struct summary){
		.unfiltered_total = sums.unfiltered,
		.samples = sums.count,
		.period = sums.sizes > 0 ? sums.squares / sums.sizes : 0,
	};
	add_stacks(query, sums.costs, summary);
	summary->sample_bytes = sample_bytes_of(query);
	if (summary->sample_bytes)
		weigh_heap_samples(query, summary);
	if (query_rule(query) == METRIC_PEAK)
		summary->processes = count_processes(query);
	table_for_each(id, &query->profile->tables[PROFILE_RUNS]) {
		cost_add(&summary->lost, profile_run(query->profile, id)->lost_samples);
		cost_add(&summary->unsampled_ns, profile_run(query->profile, id)->unsampled_ns);
	}
	return sums.costs;
}

void summary_compute(const struct query *query, struct summary *summary)
{
	g_free(summary_compute_costs(query, summary));
}
