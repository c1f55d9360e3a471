#include "query/diff/repeats.h"

#include <math.h>

#include "query/diff/noise.h"
#include "query/diff/student.h"

/* A process id's digits, or who gets a lock first, move a count by less than this share. */
#define AGREEMENT 0.0001
/* A change must be this many times further from the threshold than the runs are apart. */
#define AGREEMENT_MARGIN 10

double repeats_range(const int64_t *values, size_t count)
{
	int64_t least = values[0], most = values[0];
	for (size_t i = 1; i < count; i++) {
		least = MIN(least, values[i]);
		most = MAX(most, values[i]);
	}
	return (double)most - (double)least;
}

bool repeats_agree(const struct repeats *repeats, double threshold)
{
	double old = (double)repeats->old[0];
	double new = (double)repeats->new[0];
	double old_range = repeats_range(repeats->old, repeats->count);
	double new_range = repeats_range(repeats->new, repeats->count);
	double distance = fabs(fabs(new - old) - threshold * fabs(old));
	return old_range <= AGREEMENT * fabs(old) && new_range <= AGREEMENT * fabs(new) &&
	       (old_range + new_range) * AGREEMENT_MARGIN <= distance;
}

static double mean_of(const int64_t *values, size_t count)
{
	double sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += (double)values[i];
	return sum / (double)count;
}

/*
 * A count is often the same in most runs and a step away in a few. Student's t then trusts the
 * share of those too much: this is how common an outcome can be and yet not show in `count` runs.
 */
static double unseen_share(size_t count)
{
	return 1 - pow((1 - REPEATS_CONFIDENCE) / 2, 1 / (double)count);
}

/* The runs of a pair are neighbours in time, so the machine's drifts cancel in their difference. */
struct change repeats_estimate(const struct repeats *repeats)
{
	size_t count = repeats->count;
	double old = mean_of(repeats->old, count);
	double new = mean_of(repeats->new, count);
	/* Summed by pair, so that equal differences leave no deviation through rounding. */
	double change = 0;
	for (size_t i = 0; i < count; i++)
		change += (double)repeats->new[i] - (double)repeats->old[i];
	change /= (double)count;
	double squares = 0, step = 0;
	for (size_t i = 0; i < count; i++) {
		double deviation = (double)repeats->new[i] - (double)repeats->old[i] - change;
		squares += deviation * deviation;
		step = MAX(step, fabs(deviation));
	}
	double standard_error = sqrt(squares / (double)(count - 1) / (double)count);
	double noise = student_width(REPEATS_CONFIDENCE, count - 1) * standard_error;
	if (repeats->is_count)
		noise = MAX(noise, step * unseen_share(count));
	return (struct change){ .old = llround(old), .new = llround(new), .noise = noise };
}

double repeats_low(const struct diff *diff)
{
	double low = (double)change_amount(&diff->whole) - diff->whole.noise;
	return diff_may_be_negative(diff) ? low : MAX(low, -(double)diff->whole.old);
}

double repeats_high(const struct diff *diff)
{
	return (double)change_amount(&diff->whole) + diff->whole.noise;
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
	if (repeats->rows_are_of_one)
		return;
	diff->old.summary.processes /= repeats->count;
	diff->new.summary.processes /= repeats->count;

	for (size_t i = 0; i < diff->rows->len; i++) {
		struct diff_row *row = &g_array_index(diff->rows, struct diff_row, i);
		divide(&row->self, diff_runs_summed(diff));
		divide(&row->total, diff_runs_summed(diff));
		divide(&row->calls, (int64_t)repeats->count);
	}
}
