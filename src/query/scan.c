#include "query/scan.h"

#include "profile/column.h"
#include "query/own_stacks.h"
#include "query/wait_range.h"

#define TOTALS_BATCH 256 /* what is fetched for so many samples stays in the nearest cache */

struct query_scan {
	const struct query *query;
	struct sample_scan *samples;
	struct wait_range *waits; /* may be NULL */
	bool *kept_stacks;
	bool filtered;
	size_t count;
	size_t next_row;
	bool kept[COLUMN_MAX_ROWS]; /* by all but the time range */
	int64_t masked[COLUMN_MAX_ROWS];
	int64_t own_stacks[COLUMN_MAX_ROWS];
	/* For query_scan_sample(): every column of the block, and one row's values. */
	const int64_t *columns[SAMPLE_FIRST_METRIC + PROFILE_MAX_METRICS];
	int64_t values[PROFILE_MAX_METRICS];
};

struct query_scan *query_scan_new(const struct query *query)
{
	struct query_scan *scan = g_new0(struct query_scan, 1);
	scan->query = query;
	scan->samples = sample_scan_new(query->profile);
	scan->waits = wait_range_new(query);
	scan->kept_stacks = query_kept_stacks(query);
	scan->filtered = query_filters_anything(query);
	return scan;
}

void query_scan_free(struct query_scan *scan)
{
	sample_scan_free(scan->samples);
	g_clear_pointer(&scan->waits, wait_range_free);
	g_free(scan->kept_stacks);
	g_free(scan);
}

void query_scan_divide(struct query_scan *scan, size_t part, size_t parts)
{
	sample_scan_divide(scan->samples, part, parts);
}

static void narrow(struct query_scan *scan, enum sample_column column, const bool *kept_ids)
{
	if (!kept_ids)
		return;
	const int64_t *ids = sample_scan_column(scan->samples, column);
	for (size_t i = 0; i < scan->count; i++)
		scan->kept[i] &= kept_ids[ids[i]];
}

size_t query_scan_next(struct query_scan *scan)
{
	scan->count = sample_scan_next(scan->samples);
	if (scan->count && scan->filtered) {
		memset(scan->kept, true, scan->count);
		narrow(scan, SAMPLE_THREAD, scan->query->kept_threads);
		narrow(scan, SAMPLE_CPU, scan->query->kept_cpus);
		narrow(scan, SAMPLE_STACK, scan->kept_stacks);
	}
	if (scan->count && scan->waits)
		wait_range_load(scan->waits, scan->samples, scan->count);
	return scan->count;
}

const int64_t *query_scan_column(struct query_scan *scan, enum sample_column column)
{
	if (column == SAMPLE_STACK && scan->query->shows_own) {
		const int64_t *stacks = sample_scan_column(scan->samples, column);
		for (size_t i = 0; i < scan->count; i++)
			scan->own_stacks[i] =
				own_stacks_get(scan->query->profile, stacks[i])->stack;
		return scan->own_stacks;
	}
	return column == SAMPLE_TIME && scan->waits ? wait_range_times(scan->waits)
						    : sample_scan_column(scan->samples, column);
}

const int64_t *query_scan_unfiltered(struct query_scan *scan, uint32_t metric)
{
	return sample_scan_values(scan->samples, metric);
}

/* What a sample that passes all else counts for, given its moment. */
static int64_t value_at(const struct query *query, enum metric_rule rule, int64_t value,
			uint32_t thread, int64_t time)
{
	if (!value || rule == METRIC_PEAK)
		return value;
	if (time < query->since || time >= query->until)
		return 0;
	int64_t count = query->cover ? query_count_at(query, thread, time) : 1;
	return cost_multiply(value, rule == METRIC_MAXIMUM ? count > 0 : count);
}

const int64_t *query_scan_values(struct query_scan *scan, uint32_t metric)
{
	const int64_t *values = sample_scan_values(scan->samples, metric);
	if (!scan->filtered)
		return values;
	for (size_t i = 0; i < scan->count; i++)
		scan->masked[i] = values[i] & -(int64_t)scan->kept[i];
	if (!query_filters_time(scan->query) && !scan->query->cover)
		return scan->masked;

	enum metric_rule rule = profile_metric(scan->query->profile, metric)->rule;
	const int64_t *times = sample_scan_column(scan->samples, SAMPLE_TIME);
	const int64_t *threads = sample_scan_column(scan->samples, SAMPLE_THREAD);
	for (size_t i = 0; i < scan->count; i++)
		scan->masked[i] =
			value_at(scan->query, rule, scan->masked[i], threads[i], times[i]);
	for (size_t i = 0; scan->waits && i < scan->count; i++) {
		if (scan->kept[i])
			wait_range_clip(scan->waits, i, metric, &scan->masked[i]);
	}
	return scan->masked;
}

static bool load_block(struct query_scan *scan)
{
	scan->next_row = 0;
	if (!query_scan_next(scan))
		return false;
	for (enum sample_column column = 0; column < SAMPLE_FIRST_METRIC; column++)
		scan->columns[column] = query_scan_column(scan, column);
	table_for_each(metric, &scan->query->profile->tables[PROFILE_METRICS])
		scan->columns[SAMPLE_FIRST_METRIC + metric - 1] =
			sample_scan_values(scan->samples, metric);
	return true;
}

static bool load_values(struct query_scan *scan, size_t row)
{
	const struct profile *profile = scan->query->profile;
	bool any = false;
	table_for_each(metric, &profile->tables[PROFILE_METRICS]) {
		int64_t value = scan->columns[SAMPLE_FIRST_METRIC + metric - 1][row];
		if (scan->filtered)
			value = value_at(scan->query, profile_metric(profile, metric)->rule,
					 scan->kept[row] ? value : 0,
					 scan->columns[SAMPLE_THREAD][row],
					 scan->columns[SAMPLE_TIME][row]);
		if (scan->waits && scan->kept[row])
			wait_range_clip(scan->waits, row, metric, &value);
		scan->values[metric - 1] = value;
		any |= value != 0;
	}
	return any;
}

const int64_t *query_scan_sample(struct query_scan *scan, struct sample *sample)
{
	while (scan->next_row < scan->count || load_block(scan)) {
		size_t row = scan->next_row++;
		if (!load_values(scan, row))
			continue;
		*sample = (struct sample){
			.time = scan->columns[SAMPLE_TIME][row],
			.stack = scan->columns[SAMPLE_STACK][row],
			.thread = scan->columns[SAMPLE_THREAD][row],
			.cpu = scan->columns[SAMPLE_CPU][row],
			.labels = scan->columns[SAMPLE_LABELS][row],
		};
		return scan->values;
	}
	return NULL;
}

size_t query_id_count(const struct query *query, enum sample_column column)
{
	const struct profile *profile = query->profile;
	switch (column) {
	case SAMPLE_STACK:
		return profile_count(profile, PROFILE_STACKS);
	case SAMPLE_THREAD:
		return profile_count(profile, PROFILE_THREADS);
	case SAMPLE_LABELS:
		return profile_count(profile, PROFILE_LABELS);
	default:
		g_assert(column == SAMPLE_CPU);
		return SAMPLE_MAX_CPUS + 1;
	}
}

int64_t *query_costs(const struct query *query, uint32_t metric, enum sample_column column)
{
	enum metric_rule rule = profile_metric(query->profile, metric)->rule;
	int64_t *costs = g_new0(int64_t, query_id_count(query, column));
	AUTO(query_scan) scan = query_scan_new(query);
	for (size_t count; (count = query_scan_next(scan));) {
		const int64_t *ids = query_scan_column(scan, column);
		const int64_t *values = query_scan_values(scan, metric);
		for (size_t i = 0; i < count; i++)
			costs[ids[i]] = metric_combine(rule, costs[ids[i]], values[i]);
	}
	return costs;
}

/* The block's values of each metric, filtered. `room` has that many columns, or is NULL. */
static void load_all_values(struct query_scan *scan, int64_t *room, const int64_t **values)
{
	table_for_each(metric, &scan->query->profile->tables[PROFILE_METRICS]) {
		values[metric - 1] = query_scan_values(scan, metric);
		if (room)
			values[metric - 1] =
				memcpy(room + (metric - 1) * scan->count, values[metric - 1],
				       scan->count * sizeof(*room));
	}
}

/* Adds the block's samples from `first` on, up to TOTALS_BATCH. `batch` has as many blank rows. */
static void add_to_totals(struct query_scan *scan, const int64_t *const *values, size_t first,
			  uint8_t *batch, struct table *totals)
{
	const struct profile *profile = scan->query->profile;
	size_t width = profile_count(profile, PROFILE_METRICS) - 1, row_size = totals->row_size;
	const int64_t *stacks = scan->columns[SAMPLE_STACK],
		      *threads = scan->columns[SAMPLE_THREAD];
	const int64_t *labels = scan->columns[SAMPLE_LABELS];
	uint32_t rows[TOTALS_BATCH], ids[TOTALS_BATCH];
	size_t count = 0;
	for (size_t row = first, end = MIN(first + TOTALS_BATCH, scan->count); row < end; row++) {
		size_t metric = 0;
		while (metric < width && !values[metric][row])
			metric++;
		*(struct stack_total *)(batch + count * row_size) =
			(struct stack_total){ stacks[row], threads[row], labels[row], 0 };
		rows[count] = row;
		count += metric < width;
	}
	table_intern_all(totals, batch, count, ids);
	for (size_t metric = 0; metric < width; metric++) {
		enum metric_rule rule = profile_metric(profile, metric + 1)->rule;
		for (size_t i = 0; i < count; i++) {
			struct stack_total *total = table_row(totals, ids[i]);
			total->values[metric] = metric_combine(rule, total->values[metric],
							       values[metric][rows[i]]);
		}
	}
}

void query_stack_totals(const struct query *query, struct table *totals)
{
	size_t width = profile_count(query->profile, PROFILE_METRICS) - 1;
	size_t row_size = sizeof(struct stack_total) + width * sizeof(int64_t);
	table_init(totals, row_size, sizeof(struct stack_total));
	totals->wants_huge_pages = true;
	g_autofree uint8_t *batch = g_malloc0_n(TOTALS_BATCH, row_size);

	AUTO(query_scan) scan = query_scan_new(query);
	while (query_scan_next(scan)) {
		scan->columns[SAMPLE_STACK] = query_scan_column(scan, SAMPLE_STACK);
		scan->columns[SAMPLE_THREAD] = query_scan_column(scan, SAMPLE_THREAD);
		scan->columns[SAMPLE_LABELS] = query_scan_column(scan, SAMPLE_LABELS);
		/* Filtered values of all metrics share one buffer. */
		g_autofree int64_t *room =
			scan->filtered ? g_new(int64_t, width * scan->count) : NULL;
		const int64_t *values[PROFILE_MAX_METRICS];
		load_all_values(scan, room, values);
		for (size_t first = 0; first < scan->count; first += TOTALS_BATCH)
			add_to_totals(scan, values, first, batch, totals);
	}
}

void query_apply_to_samples(const struct query *query)
{
	struct profile *profile = query->profile;
	AUTO(query_scan) scan = query_scan_new(query);
	size_t old_blocks = profile->sample_blocks->len;
	struct sample sample;
	for (const int64_t *values; (values = query_scan_sample(scan, &sample));)
		samples_add(profile, &sample, values);
	g_ptr_array_remove_range(profile->sample_blocks, 0, old_blocks);
}

static void apply_to_arcs(const struct query *query)
{
	g_autofree bool *kept = g_new0(bool, profile_count(query->profile, PROFILE_ARCS));
	table_for_each(id, &query->profile->tables[PROFILE_ARCS])
		kept[id] = query_keeps_arc(query, id);
	profile_keep_arcs(query->profile, kept);
}

static void apply_to_jumps(const struct query *query)
{
	struct table *jumps = &query->profile->tables[PROFILE_JUMPS];
	uint32_t count = 1;
	table_for_each(id, jumps) {
		const struct jump *jump = table_row(jumps, id);
		if (query_keeps_event(query, jump->thread, jump->time))
			memmove(table_row(jumps, count++), jump, sizeof(*jump));
	}
	jumps->count = count;
}

static void apply_to_contexts(const struct query *query)
{
	struct table *costs = &query->profile->tables[PROFILE_CONTEXT_COSTS];
	uint32_t count = 1;
	table_for_each(id, costs) {
		const struct context_cost *cost = table_row(costs, id);
		if (query_keeps_event(query, cost->thread, cost->time))
			memmove(table_row(costs, count++), cost, sizeof(*cost));
	}
	costs->count = count;
}

static void apply_to_contentions(const struct query *query)
{
	struct table *sides = &query->profile->tables[PROFILE_CONTENTIONS];
	g_autofree bool *kept_stacks = sides->count > 1 ? query_kept_stacks(query) : NULL;
	uint32_t count = 1;
	table_for_each(id, sides) {
		const struct contention *side = table_row(sides, id);
		if (query_keeps_event(query, side->thread, side->time) &&
		    (!kept_stacks || kept_stacks[side->stack]))
			memmove(table_row(sides, count++), side, sizeof(*side));
	}
	sides->count = count;
}

void query_drop_arcs(struct query *query)
{
	query->profile->tables[PROFILE_ARCS].count = 1;
	query->profile->tables[PROFILE_ARC_COSTS].count = 1;
	query->profile->tables[PROFILE_JUMPS].count = 1;
}

void query_apply(struct query *query)
{
	if (!query_filters_anything(query))
		return;
	query_apply_to_samples(query);
	if (query_filters_stacks(query))
		query_drop_arcs(query);
	apply_to_arcs(query);
	apply_to_jumps(query);
	apply_to_contentions(query);
	apply_to_contexts(query);
	query_drop_filter(query);
}
