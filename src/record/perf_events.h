/*
 * One kind of perf event, opened for some threads and inherited by all that they start. The kernel
 * maps inherited events only per CPU, so there is one for each thread and CPU, and a ring for each
 * CPU.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "record/perf_ring.h"

struct perf_events {
	struct perf_event_attr attributes;
	size_t ring_size; /* halved until the limit on locked memory allows it */
	size_t min_ring_size;
	int bpf_program; /* or -1 */
	GArray *fds;
	GArray *rings;
};

/* Starts with the attributes that all our events share; the caller adds to them. */
void perf_events_init(struct perf_events *events, uint64_t software_event);
void perf_events_deinit(struct perf_events *events);

/* Whether this user may open such an event. Sets errno if not. */
bool perf_events_are_allowed(const struct perf_events *events);

/* The code of an error is an errno: ESRCH if the thread has gone. */
bool perf_events_attach(struct perf_events *events, pid_t tid, GError **error);

void perf_events_disable(const struct perf_events *events);

/* The total over all threads, living and dead. */
uint64_t perf_events_count(const struct perf_events *events);

/* Says why perf_event_open() failed with `cause`, and what to do. Returns false. */
bool perf_events_explain(int cause, GError **error);

/* A number from /proc/sys/kernel, or `fallback`. */
int64_t perf_events_setting(const char *name, int64_t fallback);
