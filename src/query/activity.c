#include "query/activity.h"

#include "query/scan.h"
#include "query/span_choice.h"

int64_t activity_find_end(const struct query *query)
{
	struct profile *profile = query->profile;
	int64_t end = 0;
	table_for_each(id, &profile->tables[PROFILE_RUNS])
		end = MAX(end, profile_run(profile, id)->duration);
	table_for_each(id, &profile->tables[PROFILE_POINTS])
		end = MAX(end, profile_point(profile, id)->time);
	table_for_each(id, &profile->tables[PROFILE_SPANS])
		end = MAX(end, span_until(profile_timed_span(profile, id)) - 1);
	AUTO(sample_scan) scan = sample_scan_new(profile);
	for (size_t count; (count = sample_scan_next(scan));) {
		const int64_t *times = sample_scan_column(scan, SAMPLE_TIME);
		for (size_t i = 0; i < count; i++)
			end = MAX(end, times[i]);
	}
	return MIN(end, INT64_MAX / 4) + 1;
}

struct candidate {
	uint32_t thread;
	uint32_t process;
	int64_t total;
	double weight;
};

static int compare_weights(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	return (a->weight < b->weight) - (a->weight > b->weight);
}

static int compare_owners(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	if (a->process != b->process)
		return a->process < b->process ? -1 : 1;
	return (a->thread > b->thread) - (a->thread < b->thread);
}

/* A thread keeps its lane across exec, under its last name. Returns that last self, by id. */
static uint32_t *find_successors(const struct profile *profile)
{
	uint32_t count = profile_count(profile, PROFILE_THREADS);
	uint32_t *successors = g_new0(uint32_t, count);
	g_autofree uint64_t *keys = g_new(uint64_t, count);
	g_autoptr(GHashTable) last = g_hash_table_new(g_int64_hash, g_int64_equal);
	for (uint32_t id = count - 1; id; id--) {
		const struct thread *thread = profile_thread(profile, id);
		uint32_t pid = profile_process(profile, thread->process)->pid;
		keys[id] = (uint64_t)(thread->tid - pid) << 32 | pid;
		uint32_t *known = thread->tid ? g_hash_table_lookup(last, &keys[id]) : NULL;
		successors[id] = known ? *known : id;
		g_hash_table_insert(last, &keys[id], &successors[id]);
	}
	return successors;
}

/* By thread: whether it waits or has spans. */
static bool *find_present(const struct activity *activity, const struct query *query)
{
	const struct profile *profile = query->profile;
	bool *is_present = g_new0(bool, profile_count(profile, PROFILE_THREADS));
	if (activity->waiting_metric) {
		g_autofree int64_t *waits =
			query_costs(query, activity->waiting_metric, SAMPLE_THREAD);
		table_for_each(id, &profile->tables[PROFILE_THREADS])
			is_present[id] = waits[id];
	}
	g_autoptr(GArray) spans = span_choice_kept_ids(query);
	for (size_t i = 0; i < spans->len; i++)
		is_present[profile_timed_span(profile, g_array_index(spans, uint32_t, i))->thread] =
			true;
	return is_present;
}

/* A thread that has no cost but is present has a lane too, if there is room. */
static GArray *list_candidates(const struct activity *activity, const struct query *query,
			       const uint32_t *successors)
{
	g_autofree int64_t *totals = query_costs(query, query->metric, SAMPLE_THREAD);
	g_autofree bool *is_present = find_present(activity, query);
	GArray *candidates = g_array_new(false, false, sizeof(struct candidate));
	table_for_each(id, &query->profile->tables[PROFILE_THREADS]) {
		if (successors[id] != id) {
			int64_t *sum = &totals[successors[id]];
			*sum = metric_combine(query_rule(query), *sum, totals[id]);
			is_present[successors[id]] |= is_present[id];
			continue;
		}
		struct candidate candidate = { id, profile_thread(query->profile, id)->process,
					       totals[id], (double)cost_size(totals[id]) };
		if (totals[id] || is_present[id])
			g_array_append_val(candidates, candidate);
	}
	return candidates;
}

/* Returns each thread's lane, or NULL, by id. */
static struct lane **choose_lanes(struct activity *activity, const struct query *query)
{
	g_autofree uint32_t *successors = find_successors(query->profile);
	g_autoptr(GArray) candidates = list_candidates(activity, query, successors);
	size_t count = MIN(candidates->len, ACTIVITY_MAX_LANES);
	activity->hidden = candidates->len - count;
	g_array_sort(candidates, compare_weights);
	g_array_set_size(candidates, count);
	g_array_sort(candidates, compare_owners);

	g_array_set_size(activity->lanes, count);
	struct lane **lanes = g_new0(struct lane *, profile_count(query->profile, PROFILE_THREADS));
	for (size_t i = 0; i < count; i++) {
		const struct candidate *chosen = &g_array_index(candidates, struct candidate, i);
		struct lane *lane = &g_array_index(activity->lanes, struct lane, i);
		lane->thread = chosen->thread;
		lane->total = chosen->total;
		lanes[chosen->thread] = lane;
	}
	table_for_each(id, &query->profile->tables[PROFILE_THREADS])
		lanes[id] = lanes[successors[id]];
	return lanes;
}

/* Adds `cost` evenly from `from` to `to`, which count in slices. */
static void spread(float *slices, double from, double to, double cost)
{
	if (to < 0 || from >= ACTIVITY_SLICES)
		return;
	size_t first = (size_t)MAX(from, 0), last = (size_t)MIN(to, ACTIVITY_SLICES - 1);
	for (size_t slice = first; slice <= last; slice++) {
		double overlap = MIN(to, (double)slice + 1) - MAX(from, (double)slice);
		slices[slice] += (float)(to > from ? cost * overlap / (to - from) : cost);
	}
}

/* A sample of time stands for the time before it, and any other for its own moment. */
static void add_block(struct activity *activity, const struct query *query, struct query_scan *scan,
		      size_t count, struct lane *const *lanes, uint32_t metric)
{
	bool is_time = g_str_equal(profile_metric(query->profile, metric)->unit, "ns");
	bool is_waiting = metric == activity->waiting_metric;
	double scale = ACTIVITY_SLICES / (double)(activity->end - activity->start);
	const int64_t *times = query_scan_column(scan, SAMPLE_TIME);
	const int64_t *threads = query_scan_column(scan, SAMPLE_THREAD);
	const int64_t *values = query_scan_values(scan, metric);
	for (size_t i = 0; i < count; i++) {
		if (!values[i])
			continue;
		double cost = (double)cost_size(values[i]);
		double to = ((double)times[i] - (double)activity->start) * scale;
		double from = is_time ? to - cost / 1000 * scale : to;
		if (to >= 0 && to < ACTIVITY_SLICES)
			activity->moments[(size_t)to] =
				MAX(activity->moments[(size_t)to], times[i] + 1);
		struct lane *lane = lanes[threads[i]];
		spread(is_waiting ? activity->all.waiting : activity->all.busy, from, to, cost);
		if (lane)
			spread(is_waiting ? lane->waiting : lane->busy, from, to, cost);
	}
}

static void add_samples(struct activity *activity, const struct query *query,
			struct lane *const *lanes)
{
	int64_t first_time = INT64_MIN;
	AUTO(query_scan) scan = query_scan_new(query);
	for (size_t count; (count = query_scan_next(scan));) {
		const int64_t *times = query_scan_column(scan, SAMPLE_TIME);
		first_time = first_time == INT64_MIN ? times[0] : first_time;
		for (size_t i = 0; i < count && !activity->has_times; i++)
			activity->has_times = times[i] != first_time;
		add_block(activity, query, scan, count, lanes, activity->busy_metric);
		if (activity->waiting_metric)
			add_block(activity, query, scan, count, lanes, activity->waiting_metric);
	}
}

static void choose_metrics(struct activity *activity, const struct query *query)
{
	uint32_t cpu = profile_find_metric(query->profile, "cpu");
	uint32_t wait = profile_find_metric(query->profile, "wait");
	bool is_time = g_str_equal(profile_metric(query->profile, query->metric)->unit, "ns");
	bool has_both = cpu && wait && is_time;
	activity->busy_metric = has_both ? cpu : query->metric;
	activity->waiting_metric = has_both ? wait : 0;
}

struct activity *activity_new(const struct query *query, int64_t start, int64_t end)
{
	struct activity *activity = g_new0(struct activity, 1);
	activity->start = start;
	activity->end = end;
	activity->lanes = g_array_new(false, true, sizeof(struct lane));
	choose_metrics(activity, query);
	activity->thread_lanes = choose_lanes(activity, query);
	add_samples(activity, query, activity->thread_lanes);
	return activity;
}

void activity_free(struct activity *activity)
{
	g_array_unref(activity->lanes);
	g_free(activity->thread_lanes);
	g_free(activity);
}

int64_t *activity_lane_costs(const struct activity *activity, const struct query *query,
			     uint32_t metric)
{
	int64_t *costs = g_new0(int64_t, activity->lanes->len);
	g_autofree int64_t *of_threads = query_costs(query, metric, SAMPLE_THREAD);
	table_for_each(id, &query->profile->tables[PROFILE_THREADS]) {
		if (!activity->thread_lanes[id])
			continue;
		int64_t *cost =
			&costs[activity->thread_lanes[id] - (struct lane *)activity->lanes->data];
		*cost = metric_combine(profile_metric(query->profile, metric)->rule, *cost,
				       of_threads[id]);
	}
	return costs;
}
