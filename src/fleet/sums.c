#include "fleet/sums.h"

#include <stdlib.h>

#include "fleet/labels.h"
#include "fleet/summed_gaps.h"
#include "profile/series.h"
#include "query/scan.h"

#define EARLIEST_TIME (2 * G_TIME_SPAN_DAY)
#define LATEST_TIME (INT64_C(4102444800) * G_TIME_SPAN_SECOND) /* the year 2100 */

struct owner {
	uint64_t hash; /* of the names */
	uint32_t run;
	uint32_t labels;
};

struct summer {
	struct sums *sums;
	enum sums_detail detail;
	struct owner *owners; /* by thread */
	bool *has_peak;	      /* by process */
	uint32_t *arc_stacks;
	uint32_t counter;
	uint32_t cpu_metric;
	uint64_t metric_hashes[PROFILE_MAX_METRICS + 1];
	struct sum *blank;
};

/* A sample, an arc or a context. `values` are as in struct sum. */
struct entry {
	enum trace_kind kind;
	struct sample sample;
	uint64_t variant;
	int64_t values[PROFILE_MAX_METRICS + 1];
};

int64_t sums_clamp_time(int64_t time)
{
	return CLAMP(time, EARLIEST_TIME, LATEST_TIME);
}

int64_t sums_time_after(int64_t start, int64_t offset)
{
	return sums_clamp_time(start + CLAMP(offset, -LATEST_TIME, LATEST_TIME));
}

static void start_runs(struct sums *sums, char *const *labels, int64_t fallback_end)
{
	struct profile *profile = sums->profile;
	if (profile_count(profile, PROFILE_RUNS) == 1)
		profile_add_run(profile, (struct run){ 0 });
	sums->runs = g_new0(struct summed_run, profile_count(profile, PROFILE_RUNS));
	table_for_each(id, &profile->tables[PROFILE_RUNS]) {
		const struct run *row = profile_run(profile, id);
		int64_t duration = CLAMP(row->duration, 0, LATEST_TIME);
		struct summed_run *run = &sums->runs[id];
		run->labels = labels_of_run(profile, id, labels);
		run->is_from_daemon = profile_find_setting(profile, id, SERIES_SETTING);
		run->first = run->start = sums_clamp_time(
			row->start_ns > 0 ? row->start_ns / 1000 : fallback_end - duration);
		run->last = sums_time_after(run->start, MAX(duration - 1, 0));
	}
}

static struct owner *find_owners(const struct sums *sums)
{
	struct profile *profile = sums->profile;
	uint32_t process_count = profile_count(profile, PROFILE_PROCESSES);
	g_autofree uint32_t *firsts = g_new0(uint32_t, profile_count(profile, PROFILE_RUNS));
	g_autofree uint32_t *labels = g_new0(uint32_t, process_count);
	for (uint32_t id = 0; id < process_count; id++) {
		uint32_t run = profile_process(profile, id)->run ?: 1;
		firsts[run] = firsts[run] ?: id;
		labels[id] = labels_of_process(profile, sums->runs[run].labels, id, firsts[run]);
	}
	struct owner *owners = g_new(struct owner, profile_count(profile, PROFILE_THREADS));
	for (uint32_t id = 0; id < profile_count(profile, PROFILE_THREADS); id++) {
		const struct thread *thread = profile_thread(profile, id);
		const struct process *process = profile_process(profile, thread->process);
		owners[id] = (struct owner){ hash_join(hash_text(process->name),
						       hash_text(thread->name)),
					     process->run ?: 1, labels[thread->process] };
	}
	return owners;
}

static uint32_t *push_arcs(struct profile *profile)
{
	uint32_t *stacks = g_new0(uint32_t, profile_count(profile, PROFILE_ARCS));
	table_for_each(id, &profile->tables[PROFILE_ARCS]) {
		const struct arc *arc = profile_arc(profile, id);
		stacks[id] =
			profile_push(profile, profile_push(profile, 0, arc->caller), arc->callee);
	}
	return stacks;
}

static struct trace trace_of(const struct summer *summer, const struct entry *entry)
{
	const struct profile *profile = summer->sums->profile;
	const struct hashes *hashes = &summer->sums->hashes;
	const struct sample *sample = &entry->sample;
	const struct owner *owner = &summer->owners[sample->thread];
	const struct thread *thread = profile_thread(profile, sample->thread);
	struct trace trace = {
		.hash = hashes->stacks[sample->stack],
		.process = profile_process(profile, thread->process)->name,
		.thread = thread->name,
		.stack = sample->stack,
		.labels = sample->labels,
		.kind = entry->kind,
		.run_flags = profile_run(profile, owner->run)->flags & TRACE_RUN_FLAGS,
	};
	const uint64_t parts[] = { owner->hash, hashes->labels[sample->labels], entry->variant,
				   trace.kind << 8 | trace.run_flags };
	for (size_t i = 0; summer->detail == SUMS_BY_MINUTE && i < G_N_ELEMENTS(parts); i++)
		trace.hash = hash_join(trace.hash, parts[i]);
	return trace;
}

static uint32_t find_slice(struct summer *summer, const struct sample *sample, bool is_peaks)
{
	struct sums *sums = summer->sums;
	const struct owner *owner = &summer->owners[sample->thread];
	struct summed_run *run = &sums->runs[owner->run];
	int64_t time = sums_time_after(run->start, sample->time);
	bool has_minute = summer->detail == SUMS_BY_MINUTE && !is_peaks;
	struct slice key = { owner->run, owner->labels, has_minute ? time / G_TIME_SPAN_MINUTE : 0,
			     is_peaks,	 time,		.last = time };
	uint32_t id = table_intern(&sums->slices, &key);
	struct slice *slice = table_row(&sums->slices, id);
	slice->first = MIN(slice->first, time);
	slice->last = MAX(slice->last, time);
	run->first = MIN(run->first, time);
	run->last = MAX(run->last, time);
	bool *has_peak = &summer->has_peak[profile_thread(sums->profile, sample->thread)->process];
	slice->process_count += is_peaks && !*has_peak;
	*has_peak |= is_peaks;
	return id;
}

static enum metric_rule rule_of(const struct sums *sums, size_t column)
{
	return column < sums->metric_count ? profile_metric(sums->profile, column + 1)->rule
					   : METRIC_SUM;
}

static void add_entry(struct summer *summer, const struct entry *entry)
{
	struct sums *sums = summer->sums;
	struct trace trace = trace_of(summer, entry);
	struct summed_run *run = &sums->runs[summer->owners[entry->sample.thread].run];
	run->digest = hash_join(hash_join(run->digest, trace.hash), entry->sample.time);
	uint32_t ids[2] = { 0 }; /* of its sums: the ordinary one, and that of peaks */
	for (size_t column = 0; column <= sums->metric_count; column++) {
		if (!entry->values[column])
			continue;
		enum metric_rule rule = rule_of(sums, column);
		bool is_peak = rule == METRIC_PEAK;
		if (!ids[is_peak]) {
			summer->blank->slice = find_slice(summer, &entry->sample, is_peak);
			summer->blank->trace = table_intern(&sums->traces, &trace);
			ids[is_peak] = table_intern(&sums->sums, summer->blank);
		}
		int64_t *value =
			&((struct sum *)table_row(&sums->sums, ids[is_peak]))->values[column];
		*value = metric_combine(rule, *value, entry->values[column]);
		run->digest = hash_join(run->digest + summer->metric_hashes[column],
					entry->values[column]);
	}
}

/*
 * Reports estimate noise from the number of samples, and `samples` counts only the first event's.
 * Those of others get a count of their own, and a trace apart for each kind.
 */
static void count_sample(const struct summer *summer, struct entry *entry)
{
	const struct sums *sums = summer->sums;
	bool needs_count = !summer->counter || !entry->values[summer->counter - 1];
	uint64_t variant = 0;
	for (size_t column = 0; needs_count && column < sums->metric_count; column++) {
		const struct metric *metric = profile_metric(sums->profile, column + 1);
		if (!entry->values[column])
			continue;
		needs_count = metric->sampled && metric->rule == METRIC_SUM;
		variant ^= summer->metric_hashes[column];
	}
	entry->variant = needs_count ? variant : 0;
	entry->values[sums->metric_count] = needs_count;
}

/* `samples` counts those of a run's first event, and to Pyroscope it means CPU time. */
static void uncount_other_event(const struct summer *summer, struct entry *entry)
{
	if (!summer->counter || (summer->cpu_metric && entry->values[summer->cpu_metric - 1]))
		return;
	for (size_t column = 0; column < summer->sums->metric_count; column++) {
		if (column != summer->counter - 1 && entry->values[column])
			entry->values[summer->counter - 1] = 0;
	}
}

static void add_samples(struct summer *summer)
{
	AUTO(query) query = query_new(summer->sums->profile, NULL, NULL, NULL);
	if (!query)
		return;
	AUTO(query_scan) scan = query_scan_new(query);
	struct entry entry = { .kind = TRACE_SAMPLES };
	for (const int64_t *values; (values = query_scan_sample(scan, &entry.sample));) {
		entry.sample.labels = labels_of_sample(summer->sums->profile, entry.sample.labels);
		memcpy(entry.values, values, summer->sums->metric_count * sizeof(*values));
		if (summer->detail == SUMS_BY_STACK)
			uncount_other_event(summer, &entry);
		count_sample(summer, &entry);
		add_entry(summer, &entry);
	}
}

static void add_value(struct summer *summer, struct entry *entry, size_t column, int64_t value)
{
	entry->values[column] = value;
	add_entry(summer, entry);
	entry->values[column] = 0;
}

static void add_arc_value(struct summer *summer, struct entry *entry, uint32_t id, size_t column,
			  int64_t value)
{
	const struct arc *arc = profile_arc(summer->sums->profile, id);
	entry->kind = arc->flags & ARC_RECURSIVE ? TRACE_RECURSIVE_ARC : TRACE_ARC;
	entry->sample = (struct sample){ arc->time, summer->arc_stacks[id], .thread = arc->thread };
	add_value(summer, entry, column, value);
}

static void add_calls(struct summer *summer)
{
	const struct profile *profile = summer->sums->profile;
	struct entry entry = { 0 };
	table_for_each(id, &profile->tables[PROFILE_ARCS])
		add_arc_value(summer, &entry, id, summer->sums->metric_count,
			      profile_arc(profile, id)->calls);
	table_for_each(id, &profile->tables[PROFILE_ARC_COSTS]) {
		const struct arc_cost *cost = profile_arc_cost(profile, id);
		if (cost->arc && cost->metric)
			add_arc_value(summer, &entry, cost->arc, cost->metric - 1, cost->value);
	}
	entry.kind = TRACE_CONTEXT;
	table_for_each(id, &profile->tables[PROFILE_CONTEXT_COSTS]) {
		const struct context_cost *cost = profile_context_cost(profile, id);
		entry.sample = (struct sample){ cost->time, cost->stack, .thread = cost->thread };
		if (cost->metric)
			add_value(summer, &entry, cost->metric - 1, cost->value);
	}
}

/* The id of an import follows from its file's bytes, which can differ for the same costs. */
static bool has_lasting_id(const struct run *run)
{
	return !(run->traits & RUN_IS_IMPORTED) && g_uuid_string_is_valid(run->id);
}

static void identify_runs(struct sums *sums)
{
	table_for_each(id, &sums->profile->tables[PROFILE_RUNS]) {
		const struct run *row = profile_run(sums->profile, id);
		struct summed_run *run = &sums->runs[id];
		run->digest = hash_join(hash_join(run->digest, row->lost_samples), row->duration);
		run->has_lasting_id = has_lasting_id(row);
		uint64_t origin = run->has_lasting_id ? hash_text(row->id)
						      : hash_join(run->digest, row->start_ns);
		run->id = hash_join(origin, sums->hashes.labels[run->labels]);
	}
}

/* Equal costs in a row compress to nearly nothing. */
static int compare_sums(const void *left, const void *right)
{
	const struct sum *a = left, *b = right;
	if (a->slice != b->slice)
		return a->slice < b->slice ? -1 : 1;
	if (a->values[0] != b->values[0])
		return a->values[0] > b->values[0] ? -1 : 1;
	return (a->trace > b->trace) - (a->trace < b->trace);
}

static void finish_slices(struct sums *sums)
{
	table_drop_index(&sums->sums);
	qsort(table_row(&sums->sums, 1), sums->sums.count - 1, sums->sums.row_size, compare_sums);
	table_for_each(id, &sums->sums) {
		struct slice *slice = table_row(&sums->slices, sums_get(sums, id)->slice);
		slice->first_sum = slice->first_sum ?: id;
		slice->end_sum = id + 1;
	}
	table_for_each(id, &sums->slices) {
		struct slice *slice = table_row(&sums->slices, id);
		struct summed_run *run = &sums->runs[slice->run];
		run->slice_count++;
		if (slice->is_peaks) {
			slice->first = run->first;
			slice->last = run->last;
		}
	}
}

struct sums *sums_new(struct profile *profile, enum sums_detail detail, char *const *labels,
		      int64_t fallback_end)
{
	struct sums *sums = g_new0(struct sums, 1);
	sums->profile = profile;
	sums->metric_count = profile_count(profile, PROFILE_METRICS) - 1;
	size_t sum_size = sizeof(struct sum) + (sums->metric_count + 1) * sizeof(int64_t);
	table_init(&sums->traces, sizeof(struct trace), offsetof(struct trace, process));
	table_init(&sums->slices, sizeof(struct slice), offsetof(struct slice, first));
	table_init(&sums->sums, sum_size, sizeof(struct sum));
	table_init(&sums->gaps, sizeof(struct summed_gap), 0);
	start_runs(sums, labels, fallback_end);

	g_autofree struct owner *owners = find_owners(sums);
	g_autofree bool *has_peak = g_new0(bool, profile_count(profile, PROFILE_PROCESSES));
	g_autofree uint32_t *arc_stacks = push_arcs(profile);
	g_autofree struct sum *blank = g_malloc0(sum_size);
	struct summer summer = { .sums = sums,
				 .detail = detail,
				 .owners = owners,
				 .has_peak = has_peak,
				 .arc_stacks = arc_stacks,
				 .counter = profile_find_metric(profile, "samples"),
				 .cpu_metric = profile_find_metric(profile, "cpu"),
				 .blank = blank };
	table_for_each(id, &profile->tables[PROFILE_METRICS])
		summer.metric_hashes[id - 1] = hash_text(profile_metric(profile, id)->name);
	hashes_init(&sums->hashes, profile);
	add_samples(&summer);
	if (detail == SUMS_BY_MINUTE)
		add_calls(&summer);
	identify_runs(sums);
	finish_slices(sums);
	summed_gaps_add(sums);
	return sums;
}

void sums_free(struct sums *sums)
{
	hashes_deinit(&sums->hashes);
	table_deinit(&sums->traces);
	table_deinit(&sums->slices);
	table_deinit(&sums->sums);
	table_deinit(&sums->gaps);
	g_free(sums->runs);
	g_free(sums);
}

bool sums_has_column(const struct sums *sums, const struct slice *slice, size_t column)
{
	for (uint32_t id = slice->first_sum; id < slice->end_sum; id++) {
		if (sums_get(sums, id)->values[column])
			return true;
	}
	return false;
}
