#include "profile/run_sums.h"

#include "profile/samples.h"

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

/* Samples without a thread, as folded stacks give, belong to a run without a process. */
static uint32_t find_threadless_run(const struct profile *profile, struct run_sums *sums)
{
	table_for_each(id, &profile->tables[PROFILE_PROCESSES])
		sums[profile_process(profile, id)->run].is_known = true;
	uint32_t found = 0, count = 0;
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		found = sums[id].is_known ? found : id;
		count += !sums[id].is_known;
	}
	if (count != 1)
		return 0;
	sums[found].is_known = true;
	return found;
}

static void add_block(struct profile *profile, struct sample_scan *scan, size_t count,
		      uint32_t threadless_run, struct run_sums *all)
{
	const int64_t *times = sample_scan_column(scan, SAMPLE_TIME);
	const int64_t *threads = sample_scan_column(scan, SAMPLE_THREAD);
	const int64_t *stacks = sample_scan_column(scan, SAMPLE_STACK);
	uint64_t metric_hashes[1 + PROFILE_MAX_METRICS];
	table_for_each(metric, &profile->tables[PROFILE_METRICS])
		metric_hashes[metric] =
			mix(0, g_str_hash(profile_metric(profile, metric)->name)) | 1;
	for (size_t i = 0; i < count; i++) {
		const struct thread *thread = profile_thread(profile, threads[i]);
		uint32_t run = threads[i] ? profile_process(profile, thread->process)->run
					  : threadless_run;
		struct run_sums *sums = &all[run];
		int64_t time = times[i];
		cost_add(&time, profile_run(profile, run)->start_ns / 1000);
		uint64_t costs = 0;
		table_for_each(metric, &profile->tables[PROFILE_METRICS])
			costs += sample_scan_values(scan, metric)[i] * metric_hashes[metric];
		const struct function *leaf =
			profile_function_at(profile, profile_stack(profile, stacks[i])->location);
		sums->totals += costs;
		sums->details += costs * mix(mix(g_str_hash(leaf->name), thread->tid), time);
		sums->first_time = sums->sample_count ? MIN(sums->first_time, time) : time;
		sums->last_time = sums->sample_count ? MAX(sums->last_time, time) : time;
		sums->threads[thread->tid / 64 % RUN_SUMS_THREAD_WORDS] |= UINT64_C(1)
									   << thread->tid % 64;
		sums->sample_count++;
	}
}

struct run_sums *run_sums_compute(struct profile *profile)
{
	struct run_sums *sums = g_new0(struct run_sums, profile_count(profile, PROFILE_RUNS));
	uint32_t threadless_run = find_threadless_run(profile, sums);
	AUTO(sample_scan) scan = sample_scan_new(profile);
	for (size_t count; (count = sample_scan_next(scan));)
		add_block(profile, scan, count, threadless_run, sums);
	return sums;
}

bool run_sums_are_apart(const struct run_sums *a, const struct run_sums *b)
{
	uint64_t shared_threads = 0;
	for (size_t i = 0; i < RUN_SUMS_THREAD_WORDS; i++)
		shared_threads |= a->threads[i] & b->threads[i];
	return !shared_threads || a->last_time < b->first_time || b->last_time < a->first_time;
}
