/* The engine behind the bpf and perf captures: samples CPU time through perf events. */
#pragma once

#include <sys/types.h>

#include "target/engine.h"
#include "target/recording.h"

enum capture_kind {
	CAPTURE_AUTO,
	CAPTURE_BPF,
	CAPTURE_PERF,
	CAPTURE_TIMER, /* not this engine's; see capture_timer.h */
};

struct sampler_options {
	enum capture_kind capture;
	int frequency;
	pid_t waiting_child; /* is sampled from its exec on; or 0, and then: */
	const pid_t *pids;
	size_t pid_count;
};

/* Whether this user may sample at all. The message of an error is the reason. */
bool sampler_is_allowed(GError **error);

/* Sets `*caveat` to a line for the user if the capture is not the best one. */
struct engine *sampler_new(struct recording *recording, const struct sampler_options *options,
			   char **caveat, GError **error);
