/* The engine behind `tally heap`. */
#pragma once

#include "link/agents.h"
#include "recording/engine.h"

struct heap_options {
	struct agents_targets targets;
	struct agent_settings settings;		/* the features, the charge and the sampling */
	int frequency;				/* of samples of CPU time; 0 for none */
	const struct agents_observer *observer; /* may be NULL */
};

struct engine *heap_new(struct recording *recording, const struct heap_options *options,
			GError **error);
