/* The timer capture, for where perf events are forbidden: the agent samples from inside. */
#pragma once

#include "link/agents.h"
#include "recording/engine.h"

struct timer_options {
	struct agents_targets targets;
	int frequency;
	int64_t clock;				/* 0 for each thread's CPU time */
	const struct agents_observer *observer; /* may be NULL */
	bool with_waits;
	bool is_live_view; /* which has no use for the RSS */
};

struct engine *capture_timer_new(struct recording *recording, const struct timer_options *options,
				 GError **error);
