#include "query/wait_range.h"

#include "profile/column.h"

#define NS_PER_TIME_UNIT 1000

struct wait_range {
	const struct query *query;
	uint32_t wait, wall, blocked, runnable; /* metrics */
	bool *timed_threads;
	/* Of the block. */
	const int64_t *times, *threads, *waits, *runnables;
	int64_t clipped_times[COLUMN_MAX_ROWS];
};

struct wait_range *wait_range_new(const struct query *query)
{
	const struct profile *profile = query->profile;
	uint32_t wait = profile_find_metric(profile, "wait");
	uint32_t runnable = profile_find_metric(profile, "runnable");
	if (!wait || !runnable || !query_filters_time(query))
		return NULL;
	struct wait_range *range = g_new0(struct wait_range, 1);
	range->query = query;
	range->wait = wait;
	range->runnable = runnable;
	range->wall = profile_find_metric(profile, "wall");
	range->blocked = profile_find_metric(profile, "blocked");
	/* In an imported file or from a store, a sample is a sum of many waits. */
	range->timed_threads = g_new0(bool, profile_count(profile, PROFILE_THREADS));
	table_for_each(id, &profile->tables[PROFILE_THREADS]) {
		uint32_t run = profile_process(profile, profile_thread(profile, id)->process)->run;
		range->timed_threads[id] = profile_run(profile, run)->traits & RUN_SAMPLES_EVENTS;
	}
	return range;
}

void wait_range_free(struct wait_range *range)
{
	g_free(range->timed_threads);
	g_free(range);
}

static bool is_wait(const struct wait_range *range, size_t row)
{
	return range->waits[row] > 0 && range->timed_threads[range->threads[row]];
}

void wait_range_load(struct wait_range *range, struct sample_scan *scan, size_t count)
{
	range->times = sample_scan_column(scan, SAMPLE_TIME);
	range->threads = sample_scan_column(scan, SAMPLE_THREAD);
	range->waits = sample_scan_values(scan, range->wait);
	range->runnables = sample_scan_values(scan, range->runnable);
	for (size_t row = 0; row < count; row++)
		range->clipped_times[row] = is_wait(range, row)
						    ? MIN(range->times[row], range->query->until)
						    : range->times[row];
}

/* How much of the wait lies before `time`. Short waits that were added up may reach below 0. */
static int64_t waited_by(const struct wait_range *range, size_t row, int64_t time)
{
	if (time <= 0 && range->times[row] >= 0)
		return 0;
	__int128 after = ((__int128)range->times[row] - time) * NS_PER_TIME_UNIT;
	return range->waits[row] - (int64_t)CLAMP(after, 0, range->waits[row]);
}

void wait_range_clip(const struct wait_range *range, size_t row, uint32_t metric, int64_t *value)
{
	if (!is_wait(range, row))
		return;
	int64_t start = waited_by(range, row, range->query->since);
	int64_t end = waited_by(range, row, range->query->until);
	int64_t woken = range->waits[row] - CLAMP(range->runnables[row], 0, range->waits[row]);
	if (metric == range->wait || metric == range->wall)
		*value = end - start;
	else if (metric == range->blocked)
		*value = MIN(end, woken) - MIN(start, woken);
	else if (metric == range->runnable)
		*value = MAX(end, woken) - MAX(start, woken);
}

const int64_t *wait_range_times(const struct wait_range *range)
{
	return range->clipped_times;
}
