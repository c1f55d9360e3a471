#include "query/step_error.h"

#include "query/scan.h"

/* The times of a process's costs on either side of a moment. */
struct neighbours {
	int64_t before;
	int64_t after;
};

/* By process. */
static struct neighbours *find_neighbours(const struct query *query, int64_t moment)
{
	const struct profile *profile = query->profile;
	struct neighbours *all =
		g_new0(struct neighbours, profile_count(profile, PROFILE_PROCESSES));
	table_for_each(id, &profile->tables[PROFILE_PROCESSES])
		all[id] = (struct neighbours){ .before = profile_process(profile, id)->start,
					       .after = INT64_MAX };
	struct query timeless = *query;
	timeless.since = INT64_MIN;
	timeless.until = INT64_MAX;
	AUTO(query_scan) scan = query_scan_new(&timeless);
	for (size_t count; (count = query_scan_next(scan));) {
		const int64_t *times = query_scan_column(scan, SAMPLE_TIME);
		const int64_t *threads = query_scan_column(scan, SAMPLE_THREAD);
		const int64_t *values = query_scan_values(scan, query->metric);
		for (size_t i = 0; i < count; i++) {
			struct neighbours *own = &all[profile_thread(profile, threads[i])->process];
			if (values[i] && times[i] < moment)
				own->before = MAX(own->before, times[i]);
			else if (values[i])
				own->after = MIN(own->after, times[i]);
		}
	}
	return all;
}

/* A mark ends the step of every process, but one that a counted program sets only its own. */
static bool ends_step(const struct profile *profile, uint32_t mark, uint32_t process)
{
	if (!mark)
		return false;
	uint32_t setter = profile_mark(profile, mark)->process;
	const struct run *run = profile_run(profile, profile_process(profile, process)->run);
	return !setter || setter == process || !(run->traits & RUN_HAS_LOCAL_MARKS);
}

/* A step without costs leaves no sample, so the samples alone make a step look too long. */
static int64_t step_start(const struct profile *profile, uint32_t run, struct neighbours around)
{
	const char *stated = profile_find_setting(profile, run, STEP_SETTING);
	int64_t ms = stated ? g_ascii_strtoll(stated, NULL, 10) : 0;
	int64_t start = around.after;
	cost_subtract(&start, CLAMP(ms, 0, INT32_MAX) * 1000);
	return ms > 0 ? MAX(start, around.before) : around.before;
}

static int64_t longest_cut_at(const struct query *query, int64_t moment, uint32_t mark)
{
	const struct profile *profile = query->profile;
	if (moment == INT64_MIN || moment == INT64_MAX)
		return 0;
	g_autofree struct neighbours *all = find_neighbours(query, moment);
	int64_t longest = 0;
	table_for_each(id, &profile->tables[PROFILE_PROCESSES]) {
		uint32_t run = profile_process(profile, id)->run;
		if (all[id].after == INT64_MAX ||
		    !(profile_run(profile, run)->traits & RUN_HAS_STEPS) ||
		    ends_step(profile, mark, id))
			continue;
		int64_t start = step_start(profile, run, all[id]), length = all[id].after;
		cost_subtract(&length, start);
		if (start < moment)
			longest = MAX(longest, length);
	}
	return longest;
}

int64_t step_error_of(const struct query *query)
{
	/* The samples of CPU time that `heap` can take have their own times. */
	const char *name = profile_metric(query->profile, query->metric)->name;
	if (query_rule(query) == METRIC_PEAK || g_str_equal(name, "cpu") ||
	    g_str_equal(name, "samples") || !profile_has_trait(query->profile, RUN_HAS_STEPS))
		return 0;
	int64_t at_start = longest_cut_at(query, query->since, query->since_mark);
	int64_t at_end = longest_cut_at(query, query->until, query->until_mark);
	return MAX(at_start, at_end);
}
