/*
 * Compares sides that were each run several times, in pairs. The spread between the pairs measures
 * the machine's noise, which one run of each side can only assume. See tally-compare(1).
 */
#pragma once

#include "query/diff/diff.h"

/* High, since a comparison may look at its interval several times, and CI compares all day. */
#define REPEATS_CONFIDENCE 0.999

/* The largest of the values less the smallest. */
double repeats_range(const int64_t *values, size_t count);

/*
 * Whether each side's totals are so alike that any one pair can stand for all, when the verdict
 * turns at a change of `threshold`, a fraction.
 */
bool repeats_agree(const struct repeats *repeats, double threshold);

/* The means of at least two pairs, with half the confidence interval of the change as the noise. */
struct change repeats_estimate(const struct repeats *repeats);

/* The ends of that interval, as a change. A total that cannot be negative cannot fall further. */
double repeats_low(const struct diff *diff);
double repeats_high(const struct diff *diff);

/* Turns a comparison of merged runs into that of a mean run. */
void repeats_apply(struct diff *diff, const struct repeats *repeats);
