/*
 * How much recording stands behind each side of a comparison. A release that runs on a tenth of the
 * hosts must not look ten times as fast.
 */
#pragma once

#include "query/diff/diff.h"

/* Adds a caveat if both profiles are from stores, and one stands for much more than the other. */
void extent_compare(const struct profile *old, const struct profile *new, GPtrArray *caveats);

/* Scales the new costs and their noise to the old side's recorded time, and says so. */
bool extent_scale(struct diff *diff, GPtrArray *caveats, GError **error);
