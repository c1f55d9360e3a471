/* The engine behind the bpf and perf captures: samples events and waits through the kernel. */
#pragma once

#include "record/follower.h"
#include "recording/engine.h"

#define SAMPLER_MAX_FREQUENCY 100000 /* the kernel's clock events tick no faster */

enum capture_kind {
	CAPTURE_AUTO,
	CAPTURE_BPF,
	CAPTURE_PERF,
	CAPTURE_TIMER, /* not this engine's; see capture_timer.h */
};

struct sampler_options {
	enum capture_kind capture;
	int frequency;
	bool paces_software_events; /* those and tracepoints get the frequency too, unless they have
				       a period */
	GArray *events;	 /* of struct event_spec, at least one; must outlast the engine */
	bool with_waits; /* needs cpu-clock among the events */
	struct targets targets;
	const char *vmlinux; /* or NULL */
	size_t buffer_size;  /* a power of two, or 0 */
	bool is_live_view;   /* which has no use for the RSS */
};

/* Rounds up to what a ring can have. */
bool sampler_parse_buffer_size(const char *text, size_t *size, GError **error);

/* Fails for what is wrong with `options` whoever records with them. It samples nothing. */
bool sampler_check(const struct sampler_options *options, GError **error);

/* Whether this user may sample at all. The message of an error is the reason. */
bool sampler_is_allowed(GError **error);

/* Sets `*caveat` to a line for the user if the capture is not the best one. */
struct engine *sampler_new(struct recording *recording, const struct sampler_options *options,
			   char **caveat, GError **error);

/*
 * Leave out samples from before or from after a moment, as far as they are not drained yet. With
 * these, one sampler of a whole machine takes over from another, and no time counts in both.
 */
void sampler_begin_at(struct engine *engine, int64_t time);
void sampler_end_at(struct engine *engine, int64_t time);
