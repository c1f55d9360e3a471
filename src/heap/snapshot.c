#include "heap/snapshot.h"

#include <string.h>

#define SMALLEST_SIZE_CLASS 3

/* A row's counters, with its bytes at the peak worked out. */
struct figures {
	int64_t bytes;
	int64_t count;
	int64_t live_bytes;
	int64_t at_peak;
	int64_t largest;
	int64_t temporary_count;
	int64_t slack;
	uint32_t live_count;
	uint32_t is_known; /* to the file */
};

struct verdict {
	int64_t leaked_bytes;
	int64_t leaked_count;
	int64_t reachable_bytes;
};

static const struct resource_metrics {
	enum heap_metric bytes, count, live_bytes, live_count, at_peak, untouched;
} metrics_by_resource[RESOURCE_COUNT] = {
	[RESOURCE_HEAP] = { ALLOC_BYTES, ALLOC_COUNT, LIVE_BYTES, LIVE_COUNT, PEAK_BYTES,
			    UNTOUCHED_BYTES },
	[RESOURCE_POOL] = { POOL_BYTES, POOL_COUNT, POOL_LIVE_BYTES, POOL_LIVE_COUNT,
			    POOL_PEAK_BYTES, NO_METRIC },
	[RESOURCE_MMAP] = { MMAP_BYTES, MMAP_COUNT, MMAP_LIVE_BYTES, NO_METRIC, MMAP_PEAK_BYTES,
			    MMAP_UNTOUCHED_BYTES },
	[RESOURCE_FD] = { .count = FD_OPENED, .live_count = FD_OPEN },
};

void snapshot_init(struct snapshot *snapshot)
{
	*snapshot = (struct snapshot){
		.rows = g_array_new(false, true, sizeof(struct figures)),
		.verdicts = g_array_new(false, true, sizeof(struct verdict)),
		.page_uses = g_hash_table_new(NULL, NULL),
	};
}

void snapshot_deinit(struct snapshot *snapshot)
{
	g_array_unref(snapshot->rows);
	g_array_unref(snapshot->verdicts);
	g_hash_table_unref(snapshot->page_uses);
	page_watch_deinit(&snapshot->page_watch);
}

static uint32_t size_label(struct snapshots *all, unsigned size_class)
{
	if (!all->size_labels[size_class]) {
		uint64_t most = UINT64_C(1) << size_class;
		g_autofree char *range =
			g_strdup_printf("%" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT,
					size_class > SMALLEST_SIZE_CLASS ? most / 2 + 1 : 0, most);
		all->size_labels[size_class] = profile_add_label(
			all->recording->profile, (struct label){ "size", .value = range });
	}
	return all->size_labels[size_class];
}

/* Returns the location of the sample, or 0 if it had nothing to say. */
static uint32_t add_sample(struct snapshots *all, struct agent_process *process, uint32_t row,
			   int64_t time, const int64_t changes[HEAP_METRIC_COUNT])
{
	int64_t values[RECORDING_MAX_METRICS] = { 0 };
	bool has_value = false;
	for (size_t i = NO_METRIC + 1; i < HEAP_METRIC_COUNT; i++) {
		if (!changes[i] || !all->metrics.ids[i])
			continue;
		values[all->metrics.ids[i] - 1] = changes[i];
		cost_add(&all->totals[i], changes[i]);
		has_value = true;
	}
	if (!has_value)
		return 0;
	const struct agent_row_record *origin = agent_process_origin(process, row);
	bool is_cut;
	struct sample sample = {
		.time = time,
		.stack = agent_process_stack(
			process, agent_process_caller(process, origin->subject), &is_cut),
		.thread = agent_process_thread(process, origin->thread),
		.labels =
			origin->resource == RESOURCE_HEAP ? size_label(all, origin->size_class) : 0,
	};
	samples_add(all->recording->profile, &sample, values);
	all->sample_count++;
	if (is_cut)
		cost_add(&all->bytes_under_cut_stacks, changes[ALLOC_BYTES]);
	return profile_stack(all->recording->profile, sample.stack)->location;
}

void snapshot_add_change(struct snapshots *all, struct agent_process *process, uint32_t row,
			 int64_t time, enum heap_metric metric, int64_t change)
{
	int64_t changes[HEAP_METRIC_COUNT] = { 0 };
	changes[metric] = change;
	add_sample(all, process, row, time, changes);
}

static struct figures read_figures(const struct agent_row *row, uint32_t epoch)
{
	/* The agent saves the bytes at the peak, then stamps the row, then changes it. */
	int64_t live_bytes = __atomic_load_n(&row->live_bytes, __ATOMIC_ACQUIRE);
	bool has_changed_since_peak = __atomic_load_n(&row->epoch, __ATOMIC_ACQUIRE) == epoch;
	return (struct figures){ row->bytes,   row->count,
				 live_bytes,   has_changed_since_peak ? row->at_peak : live_bytes,
				 row->largest, row->temporary_count,
				 row->slack,   row->live_count,
				 true };
}

/* The agent's numbers may be anything. */
static int64_t minus(int64_t left, int64_t right)
{
	cost_subtract(&left, right);
	return left;
}

static void compare_figures(const struct figures *now, const struct figures *before,
			    const struct agent_row_record *row, int64_t changes[HEAP_METRIC_COUNT])
{
	const struct resource_metrics *metrics = &metrics_by_resource[row->resource];
	changes[row->role == ROW_UNTOUCHED ? PEAK_UNTOUCHED_BYTES : metrics->at_peak] =
		minus(now->at_peak, before->at_peak);
	changes[metrics->bytes] = minus(now->bytes, before->bytes);
	changes[metrics->count] = minus(now->count, before->count);
	changes[metrics->live_bytes] = minus(now->live_bytes, before->live_bytes);
	changes[metrics->live_count] = (int32_t)(now->live_count - before->live_count);
	if (row->resource != RESOURCE_HEAP)
		return;
	changes[TOUCHED_BYTES] = changes[LIVE_BYTES];
	changes[LARGEST_BYTES] =
		now->count != before->count || now->largest != before->largest ? now->largest : 0;
	changes[TEMPORARY_COUNT] = minus(now->temporary_count, before->temporary_count);
	changes[row->role == ROW_RELEASES ? ZERO_BYTES : SLACK_BYTES] =
		minus(now->slack, before->slack);
}

static void add_counters(struct snapshots *all, struct snapshot *snapshot,
			 struct agent_process *process, int64_t time)
{
	g_array_set_size(snapshot->rows, process->rows->len);
	uint32_t epochs[RESOURCE_COUNT];
	for (size_t i = 0; i < RESOURCE_COUNT; i++)
		epochs[i] = __atomic_load_n(&process->memory->gauges[i].epoch, __ATOMIC_ACQUIRE);
	for (uint32_t number = 1; number < snapshot->rows->len; number++) {
		const struct agent_row_record *row =
			&g_array_index(process->rows, struct agent_row_record, number);
		if (row->resource == RESOURCE_MMAP && !snapshot->page_watch.has_mappings)
			continue;
		struct figures *before = &g_array_index(snapshot->rows, struct figures, number);
		struct figures now =
			read_figures(&agent_rows(process->memory)[number], epochs[row->resource]);
		if (!memcmp(&now, before, sizeof(now)))
			continue;
		if (row->resource == RESOURCE_POOL)
			heap_metrics_add(&all->metrics, all->recording, POOL_BYTES,
					 POOL_PEAK_BYTES);
		if (row->resource == RESOURCE_MMAP)
			heap_metrics_add(&all->metrics, all->recording, MMAP_BYTES,
					 MMAP_UNTOUCHED_BYTES);
		int64_t changes[HEAP_METRIC_COUNT] = { 0 };
		compare_figures(&now, before, row, changes);
		uint32_t location = add_sample(all, process, number, time, changes);
		if (location && !before->is_known)
			hot_code_count(all->recording->hot_code, location);
		cost_add(&snapshot->live_bytes, changes[LIVE_BYTES]);
		cost_add(&snapshot->peak_bytes, changes[PEAK_BYTES]);
		*before = now;
	}
}

static void add_page_use(struct snapshots *all, struct agent_process *process, uint32_t row,
			 int64_t time, const struct page_use *now, const struct page_use *before)
{
	enum agent_resource resource = agent_process_origin(process, row)->resource;
	int64_t changes[HEAP_METRIC_COUNT] = { 0 };
	changes[metrics_by_resource[resource].untouched] = now->untouched - before->untouched;
	if (resource == RESOURCE_HEAP) {
		changes[TOUCHED_BYTES] = -changes[UNTOUCHED_BYTES];
		changes[PEAK_UNTOUCHED_BYTES] = now->untouched_at_peak - before->untouched_at_peak;
		/* Zeros can be counted only in a living process. */
		changes[ZERO_BYTES] = process->has_ended ? 0 : now->zeros - before->zeros;
	}
	add_sample(all, process, row, time, changes);
}

static void add_page_uses(struct snapshots *all, struct snapshot *snapshot,
			  struct agent_process *process, int64_t time, GHashTable *uses)
{
	static const struct page_use none;
	GHashTableIter rows;
	void *row;
	void *use;
	for (g_hash_table_iter_init(&rows, uses); g_hash_table_iter_next(&rows, &row, &use);)
		add_page_use(all, process, GPOINTER_TO_UINT(row), time, use,
			     g_hash_table_lookup(snapshot->page_uses, row) ?: &none);
	for (g_hash_table_iter_init(&rows, snapshot->page_uses);
	     g_hash_table_iter_next(&rows, &row, &use);) {
		if (!g_hash_table_contains(uses, row))
			add_page_use(all, process, GPOINTER_TO_UINT(row), time, &none, use);
	}
	g_hash_table_unref(snapshot->page_uses);
	snapshot->page_uses = uses;
}

void snapshot_take(struct snapshots *all, struct snapshot *snapshot, struct agent_process *process)
{
	GHashTable *uses =
		page_watch_measure(&snapshot->page_watch, process, all->metrics.ids[ZERO_BYTES]);
	agent_process_read_log(process);
	/* Only its name tells operator new from its caller. */
	namer_wait_for_symbols(all->recording->namer);
	int64_t time = recording_moment(all->recording);
	add_counters(all, snapshot, process, time);
	add_page_uses(all, snapshot, process, time, uses);
	all->highest_peak = MAX(all->highest_peak, snapshot->peak_bytes);
}

void snapshot_add_leaks(struct snapshots *all, struct snapshot *snapshot,
			struct agent_process *process, const GArray *blocks)
{
	g_array_set_size(snapshot->verdicts, process->rows->len);
	g_autofree struct verdict *verdicts = g_new0(struct verdict, process->rows->len);
	for (size_t i = 0; i < blocks->len; i++) {
		const struct live_block *block = &g_array_index(blocks, struct live_block, i);
		struct verdict *verdict = &verdicts[block->row];
		cost_add(block->is_reached ? &verdict->reachable_bytes : &verdict->leaked_bytes,
			 block->size);
		verdict->leaked_count += !block->is_reached;
	}
	int64_t time = recording_moment(all->recording);
	for (uint32_t row = 1; row < process->rows->len; row++) {
		const struct verdict *now = &verdicts[row];
		struct verdict *before = &g_array_index(snapshot->verdicts, struct verdict, row);
		if (!memcmp(now, before, sizeof(*now)))
			continue;
		add_sample(all, process, row, time,
			   (int64_t[HEAP_METRIC_COUNT]){
				   [LEAKED_BYTES] = now->leaked_bytes - before->leaked_bytes,
				   [LEAKED_COUNT] = now->leaked_count - before->leaked_count,
				   [REACHABLE_BYTES] =
					   now->reachable_bytes - before->reachable_bytes });
		*before = *now;
	}
}
