/* Removes from a profile's tables the rows that no cost refers to, so that it can be passed on. */
#pragma once

#include "profile/profile.h"

/*
 * Runs, their settings and notes, metrics and gaps stay. Marks, points and machine code stay with
 * their process or function. A process whose parent goes gets the nearest ancestor that stays.
 * With `keeps_idle_tasks`, so do processes and threads that have no cost. All ids may change but
 * those of runs and metrics.
 */
void profile_prune(struct profile *profile, bool keeps_idle_tasks);

/* Removes the rows for which `is_kept` is false from a table that nothing refers to. */
void profile_keep_rows(struct profile *profile, enum profile_table table,
		       bool (*is_kept)(const void *context, const void *row), const void *context);
