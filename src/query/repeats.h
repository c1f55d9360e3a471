/*
 * Compares sides that were each run several times, in pairs. The spread between the pairs measures
 * the machine's noise, which one run of each side can only assume. See docs/ci.md.
 */
#pragma once

#include "query/diff.h"

/* High, since a comparison may look at its interval several times, and CI compares all day. */
#define REPEATS_CONFIDENCE 0.999

/* The query's total in each of the profile's runs, in their order. The caller frees it. */
int64_t *repeats_totals(const struct query *query);

/* The means of at least two pairs, with half the confidence interval of the change as the noise. */
struct change repeats_estimate(const struct repeats *repeats);

/* Turns a comparison of merged runs into that of a mean run. */
void repeats_apply(struct diff *diff, const struct repeats *repeats);
