#include "query/repeats.h"

#include <math.h>

#include "query/noise.h"
#include "query/scan.h"
#include "query/student.h"

int64_t *repeats_totals(const struct query *query)
{
	const struct profile *profile = query->profile;
	int64_t *totals = g_new0(int64_t, profile_count(profile, PROFILE_RUNS));
	g_autofree int64_t *costs = query_costs(query, query->metric, SAMPLE_THREAD);
	table_for_each(id, &profile->tables[PROFILE_THREADS]) {
		uint32_t run = profile_process(profile, profile_thread(profile, id)->process)->run;
		if (run)
			totals[run - 1] =
				metric_combine(query_rule(query), totals[run - 1], costs[id]);
	}
	return totals;
}

static double mean_of(const int64_t *values, size_t count)
{
	double sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += (double)values[i];
	return sum / (double)count;
}

/* The runs of a pair are neighbours in time, so the machine's slow drifts cancel in their
 * difference. */
struct change repeats_estimate(const struct repeats *repeats)
{
	size_t count = repeats->count;
	double old = mean_of(repeats->old, count);
	double new = mean_of(repeats->new, count);
	double squares = 0;
	for (size_t i = 0; i < count; i++)
		squares +=
			pow(((double)repeats->new[i] - new) - ((double)repeats->old[i] - old), 2);
	double standard_error = sqrt(squares / (double)(count - 1) / (double)count);
	return (struct change){ llround(old), llround(new),
				student_width(REPEATS_CONFIDENCE, count - 1) * standard_error };
}

static void divide(struct change *change, int64_t runs)
{
	change->old = (change->old + runs / 2) / runs;
	change->new = (change->new + runs / 2) / runs;
	change->noise /= (double)runs;
}

void repeats_apply(struct diff *diff, const struct repeats *repeats)
{
	struct change whole = repeats_estimate(repeats);
	/* Runs that agree on their number of samples may still differ by nearly one period. */
	if (!repeats->from_kernel)
		whole.noise =
			MAX(whole.noise, MAX(diff->old.summary.period, diff->new.summary.period));
	diff->repeats = *repeats;
	diff->jitter = whole.old ? whole.noise / fabs((double)whole.old) : 0;
	noise_add(diff);
	diff->whole = whole;
	diff->old.summary.processes /= repeats->count;
	diff->new.summary.processes /= repeats->count;

	for (size_t i = 0; i < diff->rows->len; i++) {
		struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
		divide(&row->self, diff_runs_summed(diff));
		divide(&row->total, diff_runs_summed(diff));
		divide(&row->calls, (int64_t)repeats->count);
	}
}
