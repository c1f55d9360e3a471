/* The samples that agents take on their timers, for the timer capture and for a heap with CPU time.
 */
#pragma once

#include "link/agents.h"

/* Adds the metrics, and asks the agents for a timer on each thread's CPU time. */
void timer_samples_begin(struct recording *recording, int frequency,
			 struct agent_settings *settings);

void timer_samples_drain(struct agent_process *process, const struct agent_settings *settings);

/* The last call for each process. */
void timer_samples_finish(struct agents *agents, struct agent_process *process);

/* States the rate that the kernel's tick allowed, and the time that is in no sample. */
void timer_samples_end(const struct agents *agents);
