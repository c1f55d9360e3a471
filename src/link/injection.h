/* Gets the freestanding agent and its patches into a process whose threads are all stopped. */
#pragma once

#include "link/agents.h"
#include "link/mapped_agent.h"

enum injection_moment {
	INJECT_AT_EXEC,
	INJECT_WHILE_RUNNING,
};

/* Reads the process's files, so that it need not stand still for that. */
void injection_prepare(struct agents *agents, pid_t pid);

/*
 * For a tracer. `seccomp` are the process's, as far as they are known. The error is a cause without
 * a subject, and the process then has at most the agent's code. On success link_open_mailboxes()
 * must follow at once, outside of any tracer that is a process.
 */
bool injection_run(struct agents *agents, struct frozen_threads *threads,
		   enum injection_moment moment, struct filters *seccomp, GError **error);

/* Answers REQUEST_PATCHES, for either build of the agent. */
void injection_serve_patches(struct agents *agents, struct agent_process *process,
			     struct link_message *message);
