/*
 * How far apart two runs may be with no change behind it. Samples are a random draw, and times also
 * vary with the state of the machine, which one run of each side cannot measure. See tally-diff(1).
 */
#pragma once

#include "query/diff/diff.h"

/* The part of a time that is put down to the machine. */
#define JITTER_USUAL 0.1
/* The same where nothing else tells the runs apart. A shared machine gives this much. */
#define JITTER_SAME_WORK 0.5

/* Whether the metric depends on how fast the machine happened to be. */
bool noise_has_jitter(const struct query *query);

/* Whether both profiles ran the same builds with the same arguments. They must be aligned. */
bool noise_same_programs(const struct profile *old, const struct profile *new);

/* Whether the rows changed in proportion to the whole, as when the machine's speed changes. */
bool noise_same_shares(const struct diff *diff);

/* Sets the noise of the whole and of each row, with diff->jitter. */
void noise_add(struct diff *diff);
