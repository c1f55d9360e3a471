#include "profile/zeroings.h"

#include <stdlib.h>
#include <string.h>

#include "profile/samples.h"

static int by_process_and_start(const void *left, const void *right)
{
	const struct zeroing *a = left, *b = right;
	if (a->process != b->process)
		return a->process < b->process ? -1 : 1;
	return (a->start > b->start) - (a->start < b->start);
}

/* The zeroings must be sorted. Those of one process do not overlap. */
static bool is_zeroed(const struct profile *profile, uint32_t thread, int64_t time)
{
	struct zeroing key = { .start = time, .process = profile_thread(profile, thread)->process };
	uint32_t last = 0;
	for (uint32_t after = profile_count(profile, PROFILE_ZEROINGS); last + 1 < after;) {
		uint32_t middle = last + (after - last) / 2;
		if (by_process_and_start(profile_zeroing(profile, middle), &key) <= 0)
			last = middle;
		else
			after = middle;
	}
	const struct zeroing *zeroing = profile_zeroing(profile, last);
	return last && zeroing->process == key.process && time < zeroing->end;
}

static void drop_samples(struct profile *profile)
{
	AUTO(sample_scan) scan = sample_scan_new(profile);
	size_t old_blocks = profile->sample_blocks->len;
	for (size_t count; (count = sample_scan_next(scan));) {
		for (size_t i = 0; i < count; i++) {
			struct sample sample = {
				.time = sample_scan_column(scan, SAMPLE_TIME)[i],
				.stack = sample_scan_column(scan, SAMPLE_STACK)[i],
				.thread = sample_scan_column(scan, SAMPLE_THREAD)[i],
				.cpu = sample_scan_column(scan, SAMPLE_CPU)[i],
				.labels = sample_scan_column(scan, SAMPLE_LABELS)[i],
			};
			if (is_zeroed(profile, sample.thread, sample.time))
				continue;
			int64_t values[PROFILE_MAX_METRICS];
			table_for_each(metric, &profile->tables[PROFILE_METRICS])
				values[metric - 1] = sample_scan_values(scan, metric)[i];
			samples_add(profile, &sample, values);
		}
	}
	g_ptr_array_remove_range(profile->sample_blocks, 0, old_blocks);
}

static void drop_arcs(struct profile *profile)
{
	g_autofree bool *kept = g_new0(bool, profile_count(profile, PROFILE_ARCS));
	table_for_each(id, &profile->tables[PROFILE_ARCS]) {
		const struct arc *arc = profile_arc(profile, id);
		kept[id] = !is_zeroed(profile, arc->thread, arc->time);
	}
	profile_keep_arcs(profile, kept);
}

static void drop_jumps(struct profile *profile)
{
	struct table *jumps = &profile->tables[PROFILE_JUMPS];
	uint32_t count = 1;
	table_for_each(id, jumps) {
		const struct jump *jump = table_row(jumps, id);
		if (!is_zeroed(profile, jump->thread, jump->time))
			memmove(table_row(jumps, count++), jump, sizeof(*jump));
	}
	jumps->count = count;
}

static void drop_context_costs(struct profile *profile)
{
	struct table *costs = &profile->tables[PROFILE_CONTEXT_COSTS];
	uint32_t count = 1;
	table_for_each(id, costs) {
		const struct context_cost *cost = table_row(costs, id);
		if (!is_zeroed(profile, cost->thread, cost->time))
			memmove(table_row(costs, count++), cost, sizeof(*cost));
	}
	costs->count = count;
}

void zeroings_apply(struct profile *profile)
{
	struct table *zeroings = &profile->tables[PROFILE_ZEROINGS];
	if (zeroings->count == 1)
		return;
	qsort(table_row(zeroings, 1), zeroings->count - 1, zeroings->row_size,
	      by_process_and_start);
	drop_samples(profile);
	drop_arcs(profile);
	drop_jumps(profile);
	drop_context_costs(profile);
	zeroings->count = 1;
}
