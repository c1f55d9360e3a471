/* An event as the user names it, and as the kernel knows it. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "os/error.h"

#define EVENT_MOST_PRECISE 4 /* the highest level that works */
#define EVENT_MAX_COUNT 16

enum event_kind {
	EVENT_KIND_SOFTWARE,
	EVENT_KIND_HARDWARE, /* the kernel's names, which it maps to each processor's events */
	EVENT_KIND_CACHE,
	EVENT_KIND_MODEL, /* one processor's own, by name or by number */
	EVENT_KIND_PMU,	  /* of any unit that sysfs describes */
	EVENT_KIND_TRACEPOINT,
};

struct event_encoding {
	enum event_kind kind;
	uint32_t type;
	uint64_t config[3];
};

struct event_spec {
	char *name; /* without the period */
	struct event_encoding encoding;
	bool in_user;
	bool in_kernel;
	bool has_chosen_level;
	unsigned precision;
	uint64_t period; /* 0 if none was given */
};

/* An array of struct event_spec. */
GArray *event_specs_new(void);

/* Appends "NAME[:MASK]...[:u][:k][:p][@PERIOD]", or several with commas between. */
bool event_specs_parse(GArray *specs, const char *text, GError **error);

static inline struct event_spec *event_specs_at(const GArray *specs, size_t index)
{
	return &g_array_index(specs, struct event_spec, index);
}

/* Sets what to count, and leaves the rest alone. */
void event_spec_apply(const struct event_spec *spec, struct perf_event_attr *attributes);

/* The name with the level that is really counted, as in "cycles:u". */
char *event_spec_describe(const struct event_spec *spec);

static inline bool event_is_software(const struct event_spec *spec, uint64_t config)
{
	return spec->encoding.type == PERF_TYPE_SOFTWARE && spec->encoding.config[0] == config;
}

/* Such an event counts nanoseconds. */
static inline bool event_is_clock(const struct event_spec *spec)
{
	return event_is_software(spec, PERF_COUNT_SW_CPU_CLOCK) ||
	       event_is_software(spec, PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool event_needs_counter(const struct event_spec *spec)
{
	return spec->encoding.type != PERF_TYPE_SOFTWARE &&
	       spec->encoding.type != PERF_TYPE_TRACEPOINT;
}
