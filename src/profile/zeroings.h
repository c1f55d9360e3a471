/*
 * A program can zero counts that are in the file already, and a file only grows. So the recorder
 * adds a struct zeroing, and the costs that it takes back are dropped when the file is loaded.
 */
#pragma once

#include "profile/profile.h"

/* Removes those samples, arcs, jumps and context costs, and then the zeroings themselves. */
void zeroings_apply(struct profile *profile);
