/*
 * Draws a weighted sample of spans. They are sorted into strata, by name and by the power of two of
 * their duration, and the fullest strata give way first, so that rare slow calls stay as they are.
 * Each name keeps its exact count and its slowest call, and its percentiles have no bias.
 */
#pragma once

#include <glib.h>
#include <stddef.h>

/*
 * Leaves about `allowance` of an array of struct timed_span, but at least one of each stratum.
 * Equal names must be the same pointer.
 */
void thinning_apply(GArray *spans, size_t allowance, GRand *random);
