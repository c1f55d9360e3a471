/*
 * One kind of perf event, opened for some threads and inherited by all that they start. The kernel
 * maps inherited events only per CPU, so with rings there is one for each thread and CPU, and a
 * ring for each CPU.
 */
#pragma once

#include <sys/types.h>

#include "events/spec.h"
#include "record/perf_ring.h"

struct perf_descriptor {
	int fd;
	pid_t tid;
	int cpu; /* or -1 for any */
};

struct perf_events {
	struct perf_event_attr attributes;
	size_t ring_size; /* 0 for none; halved until the limit on locked memory allows it */
	size_t min_ring_size;
	bool is_per_cpu; /* even without rings */
	bool is_on_machine;
	bool misses_cpus; /* some have no unit for it */
	const bool *cpus; /* the chosen ones while it is attached to a machine, or NULL */
	int bpf_program;  /* or -1 */
	GArray *descriptors;
	GArray *rings;
};

/* Over living and dead threads. Events take turns on the counters when there are too few. */
struct perf_reading {
	uint64_t count;
	uint64_t enabled; /* nanoseconds */
	uint64_t running;
	uint64_t id;   /* of a descriptor */
	uint64_t lost; /* after perf_events_count_losses() */
};

/* Starts with the attributes that all our events share. NULL gives an event that counts nothing. */
void perf_events_init(struct perf_events *events, const struct event_spec *spec);
void perf_events_deinit(struct perf_events *events);

/* Before it is attached. Does nothing before Linux 6.0. */
void perf_events_count_losses(struct perf_events *events);

/* The code of an error is an errno: ESRCH if the thread has gone. */
bool perf_events_attach(struct perf_events *events, pid_t tid, GError **error);

/* To all threads on some CPUs, or to those of a cgroup if its descriptor is not -1. */
bool perf_events_attach_cpus(struct perf_events *events, const bool *cpus, int cgroup,
			     GError **error);

/* Only for events without rings. */
void perf_events_detach(struct perf_events *events, pid_t tid);

void perf_events_enable(const struct perf_events *events);
void perf_events_disable(const struct perf_events *events);
void perf_events_disable_thread(const struct perf_events *events, pid_t tid);

static inline const struct perf_descriptor *perf_events_descriptor(const struct perf_events *events,
								   size_t index)
{
	return &g_array_index(events->descriptors, struct perf_descriptor, index);
}

struct perf_reading perf_descriptor_read(const struct perf_descriptor *descriptor);
struct perf_reading perf_events_read(const struct perf_events *events);

/* What a count must be multiplied by, to stand for the time in which it had no counter. */
static inline double perf_reading_scale(struct perf_reading reading)
{
	return reading.running && reading.enabled > reading.running
		       ? (double)reading.enabled / (double)reading.running
		       : 1;
}
