/* Gives each of a profile's gaps to its run, with the labels and times by which a store finds it.
 */
#pragma once

#include "fleet/sums.h"

/* Fills sums->gaps and the runs' `gap_kinds`. */
void summed_gaps_add(struct sums *sums);
