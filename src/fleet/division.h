/* Divides a profile's costs by one label, as a store would, for a report with a row for each value.
 */
#pragma once

#include "profile/profile.h"

/*
 * Gives each process its value of the label `key`, and makes that the profile's `row_label`.
 * Returns whether any process has one.
 */
bool division_apply(struct profile *profile, const char *key);

/* The keys that would do, in order, with commas between. */
char *division_list_keys(struct profile *profile);
