#include "query/wait_range.h"

#include "profile/column.h"
#include "profile/waits.h"
#include "query/span_cover.h"

#define NS_PER_TIME_UNIT 1000

enum wait_timing {
	TIMING_NONE, /* in an imported file or from a store, a sample is a sum of many waits */
	TIMING_STRETCH,
	TIMING_GLIMPSES,  /* a sample without a longest wait stands for many, and ends in a real one
			   */
	TIMING_EXACT_END, /* a sample may stand for many short waits, and ends with a real one */
};

struct wait_range {
	const struct query *query;
	uint32_t wait, wall, blocked, runnable, caused, longest; /* metrics; any may be 0 */
	uint8_t *timings;					 /* by thread */
	uint32_t *waiters; /* by set of labels: a tid, or 0. Only with caused waits */
	/* Of the block. */
	const int64_t *times, *threads, *labels, *waits, *runnables, *causes, *longests;
	int64_t clipped_times[COLUMN_MAX_ROWS];
};

static uint32_t run_of(const struct profile *profile, uint32_t thread)
{
	return profile_process(profile, profile_thread(profile, thread)->process)->run;
}

static uint8_t *find_timings(const struct profile *profile)
{
	g_autofree uint8_t *of_run = g_new0(uint8_t, profile_count(profile, PROFILE_RUNS));
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		of_run[id] = profile_run(profile, id)->traits & RUN_SAMPLES_EVENTS ? TIMING_STRETCH
										   : TIMING_NONE;
	table_for_each(id, &profile->tables[PROFILE_SETTINGS]) {
		const struct setting *setting = profile_setting(profile, id);
		if (!of_run[setting->run] || !g_str_equal(setting->name, "capture"))
			continue;
		if (g_str_equal(setting->value, "bpf"))
			of_run[setting->run] = TIMING_EXACT_END;
		else if (g_str_equal(setting->value, "timer"))
			of_run[setting->run] = TIMING_GLIMPSES;
	}
	uint8_t *timings = g_new0(uint8_t, profile_count(profile, PROFILE_THREADS));
	table_for_each(id, &profile->tables[PROFILE_THREADS])
		timings[id] = of_run[run_of(profile, id)];
	return timings;
}

static uint32_t *find_waiters(const struct profile *profile)
{
	uint32_t *waiters = g_new0(uint32_t, profile_count(profile, PROFILE_LABELS));
	table_for_each(id, &profile->tables[PROFILE_LABELS]) {
		const struct label *label = profile_label(profile, id);
		waiters[id] = g_str_equal(label->name, WAIT_WAITER_LABEL)
				      ? g_ascii_strtoull(label->value, NULL, 10)
				      : waiters[label->next];
	}
	return waiters;
}

struct wait_range *wait_range_of_all(const struct query *query)
{
	const struct profile *profile = query->profile;
	struct wait_range *range = g_new0(struct wait_range, 1);
	range->query = query;
	range->wait = profile_find_metric(profile, "wait");
	range->caused = profile_find_metric(profile, WAIT_CAUSED_METRIC);
	range->runnable = profile_find_metric(profile, "runnable");
	range->wall = profile_find_metric(profile, "wall");
	range->blocked = profile_find_metric(profile, "blocked");
	range->longest = profile_find_metric(profile, WAIT_LONGEST_METRIC);
	range->timings = find_timings(profile);
	range->waiters = range->caused ? find_waiters(profile) : NULL;
	return range;
}

struct wait_range *wait_range_new(const struct query *query)
{
	bool has_waits = profile_find_metric(query->profile, "wait") ||
			 profile_find_metric(query->profile, WAIT_CAUSED_METRIC);
	return has_waits && (query_filters_time(query) || query->cover) ? wait_range_of_all(query)
									: NULL;
}

void wait_range_free(struct wait_range *range)
{
	g_free(range->timings);
	g_free(range->waiters);
	g_free(range);
}

static bool is_caused(const struct wait_range *range, size_t row)
{
	return range->causes && range->causes[row] > 0;
}

/* 0 if the row is no wait, or has no known start. */
static int64_t length_of(const struct wait_range *range, size_t row)
{
	const int64_t *lengths = is_caused(range, row) ? range->causes : range->waits;
	return lengths && range->timings[range->threads[row]] ? CLAMP(lengths[row], 0, SPAN_MAX_NS)
							      : 0;
}

static int64_t blocked_length(const struct wait_range *range, size_t row)
{
	int64_t length = length_of(range, row);
	return length - (range->runnables ? CLAMP(range->runnables[row], 0, length) : 0);
}

static uint32_t track_of(const struct wait_range *range, size_t row)
{
	const struct query *query = range->query;
	if (!is_caused(range, row))
		return span_cover_track(query->cover, range->threads[row]);
	return span_cover_find_track(query->cover, run_of(query->profile, range->threads[row]),
				     wait_range_waiter(range, row));
}

static int64_t clipped_time(const struct wait_range *range, size_t row)
{
	const struct query *query = range->query;
	int64_t time = MIN(range->times[row], query->until);
	if (!query->cover)
		return time;
	int64_t last =
		span_cover_last_moment(query->cover, track_of(range, row), span_cover_ns(time) - 1);
	return MIN(time, (last + NS_PER_TIME_UNIT - 1) / NS_PER_TIME_UNIT);
}

static const int64_t *load_values(struct sample_scan *scan, uint32_t metric)
{
	return metric ? sample_scan_values(scan, metric) : NULL;
}

void wait_range_load(struct wait_range *range, struct sample_scan *scan, size_t count)
{
	range->times = sample_scan_column(scan, SAMPLE_TIME);
	range->threads = sample_scan_column(scan, SAMPLE_THREAD);
	range->labels = range->waiters ? sample_scan_column(scan, SAMPLE_LABELS) : NULL;
	range->waits = load_values(scan, range->wait);
	range->runnables = load_values(scan, range->runnable);
	range->causes = load_values(scan, range->caused);
	range->longests = load_values(scan, range->longest);
	for (size_t row = 0; row < count; row++)
		range->clipped_times[row] =
			length_of(range, row) ? clipped_time(range, row) : range->times[row];
}

/* How much of the wait lies before `time`. Short waits that were added up may reach below 0. */
static int64_t waited_by(const struct wait_range *range, size_t row, int64_t time)
{
	if (time <= 0 && range->times[row] >= 0)
		return 0;
	int64_t length = length_of(range, row);
	__int128 after = ((__int128)range->times[row] - time) * NS_PER_TIME_UNIT;
	return length - (int64_t)CLAMP(after, 0, length);
}

/* With exact ends any sample may pass for many, since a thread begins and ends no span in a wait.
 */
int64_t wait_range_drawn_length(const struct wait_range *range, size_t row)
{
	enum wait_timing timing = range->timings[range->threads[row]];
	int64_t longest = range->longests ? range->longests[row] : 0;
	int64_t blocked = blocked_length(range, row);
	if (timing == TIMING_EXACT_END || (timing == TIMING_GLIMPSES && blocked && !longest))
		return 1;
	return longest > 0 && longest < blocked ? longest : 0;
}

/*
 * The one real wait among many is a fair draw, and the stretch before it tells nothing. Were that
 * cut to the spans, the idle waits between short calls would be charged to the calls.
 */
static int64_t part_in_spans(const struct wait_range *range, size_t row, int64_t from, int64_t to)
{
	const struct span_cover *cover = range->query->cover;
	uint32_t track = track_of(range, row);
	int64_t end = span_cover_ns(range->times[row]), start = end - length_of(range, row);
	int64_t drawn = wait_range_drawn_length(range, row);
	/* A wait that the end of the recording cut may just outlast its span. */
	if (!drawn ||
	    span_cover_is_open_at(cover, track, span_cover_last_moment(cover, track, end - 1)))
		return span_cover_time(cover, track, start + from, start + to);
	return (int64_t)((__int128)(to - from) * span_cover_time(cover, track, end - drawn, end) /
			 drawn);
}

/* Of the wait from `from` to `to` nanoseconds after its start. */
static int64_t part_of(const struct wait_range *range, size_t row, int64_t from, int64_t to)
{
	from = MAX(from, waited_by(range, row, range->query->since));
	to = MIN(to, waited_by(range, row, range->query->until));
	if (from >= to)
		return 0;
	return range->query->cover ? part_in_spans(range, row, from, to) : to - from;
}

/* The nanoseconds of the wait that a metric counts. Returns false if it is no metric of this wait.
 */
static bool find_stretch(const struct wait_range *range, size_t row, uint32_t metric, int64_t *from,
			 int64_t *to)
{
	int64_t length = length_of(range, row);
	if (!length)
		return false;
	*from = metric == range->runnable ? blocked_length(range, row) : 0;
	*to = metric == range->blocked ? blocked_length(range, row) : length;
	if (is_caused(range, row))
		return metric == range->caused;
	return metric == range->wait || metric == range->wall || metric == range->blocked ||
	       metric == range->runnable || metric == range->longest;
}

void wait_range_clip(const struct wait_range *range, size_t row, uint32_t metric, int64_t *value)
{
	int64_t from, to;
	if (!find_stretch(range, row, metric, &from, &to))
		return;
	*value = part_of(range, row, from, to);
	if (metric == range->longest && *value)
		*value = range->longests[row];
}

int64_t wait_range_lead(const struct wait_range *range, size_t row, uint32_t metric)
{
	int64_t from, to;
	return find_stretch(range, row, metric, &from, &to) ? length_of(range, row) - from : 0;
}

uint32_t wait_range_waiter(const struct wait_range *range, size_t row)
{
	return is_caused(range, row) ? range->waiters[range->labels[row]] : 0;
}

const int64_t *wait_range_times(const struct wait_range *range)
{
	return range->clipped_times;
}
