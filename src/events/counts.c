#include "events/counts.h"

#include <math.h>

double counts_coverage(const struct counts *counts, size_t event)
{
	return counts->enabled[event] > counts->running[event]
		       ? counts->running[event] / counts->enabled[event]
		       : 1;
}

struct counts *counts_since(const struct counts *now, const struct counts *earlier)
{
	static const struct counts nothing;
	earlier = earlier ?: &nothing;
	struct counts *change = g_memdup2(now, counts_size(now->row_count));
	change->elapsed -= earlier->elapsed;
	for (size_t event = 0; event < COUNTS_MAX_EVENTS; event++) {
		change->enabled[event] -= earlier->enabled[event];
		change->running[event] -= earlier->running[event];
		for (size_t row = 0; row < now->row_count; row++) {
			double *value = &change->rows[row].values[event];
			*value -= row < earlier->row_count ? earlier->rows[row].values[event] : 0;
			*value /= counts_coverage(change, event) ?: 1;
		}
	}
	return change;
}

/* Welford's update. `squares` sums the squared distances from the mean. */
static void include(double value, size_t count, double *mean, double *squares)
{
	double step = value - *mean;
	*mean += step / (double)count;
	*squares += step * (value - *mean);
}

struct counts *counts_average(const GPtrArray *runs)
{
	const struct counts *first = runs->pdata[0];
	struct counts *mean = g_memdup2(first, counts_size(first->row_count));
	double elapsed = (double)first->elapsed;
	for (size_t i = 1; i < runs->len; i++) {
		const struct counts *run = runs->pdata[i];
		include((double)run->elapsed, i + 1, &elapsed, &mean->elapsed_deviation);
		for (size_t event = 0; event < COUNTS_MAX_EVENTS; event++) {
			mean->enabled[event] += run->enabled[event];
			mean->running[event] += run->running[event];
			for (size_t row = 0; row < MIN(mean->row_count, run->row_count); row++)
				include(run->rows[row].values[event], i + 1,
					&mean->rows[row].values[event],
					&mean->rows[row].deviations[event]);
		}
	}
	double freedom = MAX(runs->len - 1, 1);
	mean->runs = runs->len;
	mean->elapsed = llround(elapsed);
	mean->elapsed_deviation = sqrt(mean->elapsed_deviation / freedom);
	for (size_t row = 0; row < mean->row_count; row++) {
		for (size_t event = 0; event < COUNTS_MAX_EVENTS; event++)
			mean->rows[row].deviations[event] =
				sqrt(mean->rows[row].deviations[event] / freedom);
	}
	return mean;
}
