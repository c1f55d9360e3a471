#include "query/span_costs.h"

#include "profile/bisect.h"
#include "query/scan.h"
#include "query/span_cover.h"
#include "query/summary.h"

/* A shorter call has too few samples to say how its own time was spent. */
#define LEAST_PERIODS 2

struct running_sum {
	int64_t time;
	int64_t sum; /* up to and with this sample */
	uint32_t track;
};

static int compare_sums(const void *left, const void *right)
{
	const struct running_sum *a = left, *b = right;
	if (a->track != b->track)
		return a->track < b->track ? -1 : 1;
	return (a->time > b->time) - (a->time < b->time);
}

static GArray *list_sums(const struct query *query, uint32_t metric, bool is_wait)
{
	GArray *sums = g_array_new(false, false, sizeof(struct running_sum));
	AUTO(query_scan) scan = query_scan_new(query);
	for (size_t count; metric && (count = query_scan_next(scan));) {
		const int64_t *times = query_scan_column(scan, SAMPLE_TIME);
		const int64_t *threads = query_scan_column(scan, SAMPLE_THREAD);
		const int64_t *values = query_scan_values(scan, metric);
		for (size_t i = 0; i < count; i++) {
			if (!values[i])
				continue;
			/* The end of a clipped wait was rounded up to a microsecond. */
			struct running_sum sum = {
				.time = is_wait ? span_cover_ns(times[i]) - 1000
						: span_cover_sample_ns(times[i]),
				.sum = values[i],
				.track = span_cover_track(query->cover, threads[i]),
			};
			g_array_append_val(sums, sum);
		}
	}
	g_array_sort(sums, compare_sums);
	struct running_sum *all = (struct running_sum *)sums->data;
	for (size_t i = 1; i < sums->len; i++)
		cost_add(&all[i].sum, all[i - 1].sum);
	return sums;
}

static int64_t sum_before(const GArray *sums, uint32_t track, int64_t time)
{
	const struct running_sum *all = (const struct running_sum *)sums->data;
	size_t passed =
		BISECT(i, sums->len,
		       compare_sums(&all[i], &(struct running_sum){ time, .track = track }) < 0);
	return passed ? all[passed - 1].sum : 0;
}

/* Samples are estimates, and the duration is exact. */
static int64_t sum_within(const GArray *sums, uint32_t track, const struct timed_span *span)
{
	int64_t sum = sum_before(sums, track, span->start_ns + span->duration_ns);
	cost_subtract(&sum, sum_before(sums, track, span->start_ns));
	return CLAMP(sum, 0, span->duration_ns);
}

static double find_period(const struct query *whole, uint32_t cpu)
{
	struct query query = *whole;
	query.metric = cpu;
	struct summary summary = { 0 };
	if (cpu)
		summary_compute(&query, &summary);
	return summary.period;
}

struct span_cost *span_costs_of(const struct query *query, const GArray *ids)
{
	const struct profile *profile = query->profile;
	uint32_t cpu = profile_find_metric(profile, "cpu");
	uint32_t wait = profile_find_metric(profile, "wait");
	/* A call is shown whole, whatever the filter. */
	struct query whole = query_of_all(query->profile);
	double least = LEAST_PERIODS * find_period(&whole, cpu);
	AUTO(span_cover) cover = span_cover_new(profile, ids, SPANS_COUNT_ONCE);
	whole.cover = cover;
	g_autoptr(GArray) cpu_sums = list_sums(&whole, cpu, false);
	g_autoptr(GArray) wait_sums = list_sums(&whole, wait, true);

	struct span_cost *costs = g_new(struct span_cost, ids->len);
	for (size_t i = 0; i < ids->len; i++) {
		const struct timed_span *span =
			profile_timed_span(profile, g_array_index(ids, uint32_t, i));
		uint32_t track = span_cover_track(cover, span->thread);
		bool is_known =
			(double)span->duration_ns >= least && !(span->flags & SPAN_MIGRATED);
		costs[i] = (struct span_cost){
			.cpu_ns = is_known && cpu ? sum_within(cpu_sums, track, span) : -1,
			.wait_ns = is_known && wait ? sum_within(wait_sums, track, span) : -1,
		};
	}
	return costs;
}
