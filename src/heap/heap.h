/* The engine behind `tally heap`. */
#pragma once

#include "link/agents.h"
#include "recording/engine.h"

struct heap_options {
	const char *program;
	struct agent_settings settings;		/* the features, the charge and the sampling */
	int frequency;				/* of samples of CPU time; 0 for none */
	const struct agents_observer *observer; /* may be NULL */
};

struct engine *heap_new(struct recording *recording, const struct heap_options *options,
			GError **error);

/* For a process whose allocator cannot be hooked: declares the gap, and shows its mappings. */
void heap_declare_hidden_allocator(struct agent_process *process);
