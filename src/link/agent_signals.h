/* The actions for signals in a process that we attach to. See injected/agent/hooks_signals.h. */
#pragma once

#include "link/mapped_agent.h"

/* Installs the handler of ticks, and disguises the program's as the agent would have. */
bool agent_signals_install(const struct mapped_agent *agent, struct remote_calls *calls);

/* Leaves no action that leads into the agent. No timer may be left. */
void agent_signals_restore(const struct mapped_agent *agent, struct remote_calls *calls);
