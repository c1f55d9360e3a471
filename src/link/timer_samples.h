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

/* The CPU time of all processes while they had agents, as far as we saw it. Not with a census. */
int64_t timer_samples_cpu_time(const struct agents *agents);

/* Once all are finished: makes gaps of what no sample has of the `cpu_time` that they used. */
void timer_samples_account(const struct agents *agents, int64_t cpu_time);

/* States the mean rate, where the kernel's tick has kept that below the one that was asked for. */
void timer_samples_state_rate(const struct agents *agents);

/* Does both, where agents have taken all samples. */
void timer_samples_end(const struct agents *agents);
