/*
 * Timers and signal stacks for the threads that a process has as we attach. No thread runs any of
 * the agent's code for this, so one that waits in a system call goes on waiting. Each joins at its
 * first tick, and then finds its stack and its timer in injected/agent/signal_layout.h's list.
 */
#pragma once

#include "injected/agent/layout.h"
#include "link/mapped_agent.h"

/* The handler of ticks must be in place. Returns how many threads have got no timer. */
uint32_t agent_timers_start(const struct mapped_agent *agent, struct remote_calls *calls,
			    const struct frozen_threads *threads,
			    const struct agent_settings *settings);

/* Whether the agent has used timers since it was last released. */
bool agent_timers_are_used(const struct mapped_agent *agent);

/*
 * Deletes all timers, and gives the threads their own signal stacks back. Fails if some thread is
 * not ready for that, and may be repeated. With `is_last_try` such a thread keeps ours.
 */
bool agent_timers_stop(const struct mapped_agent *agent, struct remote_calls *calls,
		       const struct frozen_threads *threads, bool is_last_try);
