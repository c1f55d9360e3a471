/* What this user can do with an event on this machine. */
#pragma once

#include <sys/types.h>

#include "events/spec.h"

enum event_use {
	EVENT_FOR_COUNTING,
	EVENT_FOR_SAMPLING,
};

/*
 * Finds out by opening it. Leaves the kernel out if that is forbidden and the user has not asked
 * for it, and settles the precision. The message of an error is the reason, and what to do.
 */
bool event_negotiate(struct event_spec *spec, enum event_use use, GError **error);

/* Fails, with the safe limit, for a period that would swamp the machine. */
bool event_check_period(const struct event_spec *spec, GError **error);
int64_t event_least_period(const struct event_spec *spec);

/* For a user without privilege it never occurs. */
bool event_is_in_kernel_only(const struct event_spec *spec);

/* perf_event_open(), on the right unit for `cpu`. */
int event_open(const struct perf_event_attr *attributes, pid_t tid, int cpu, unsigned long flags);

/* Says why that failed with `cause`, and what to do. Returns false. */
bool event_explain_failure(int cause, GError **error);

/* The most samples a second that the kernel takes on one CPU. */
int64_t event_max_rate(void);
