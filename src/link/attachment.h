/* Attaching agents to processes that run already, and leaving them as they were. */
#pragma once

#include "link/agents.h"

/* Fails if one of `pids` refuses. A descendant that does becomes a gap. */
bool attachment_begin(struct agents *agents, const GArray *pids, bool with_descendants,
		      GError **error);

/*
 * For one process, in the middle of a recording, so a refusal is final at once. A young one is
 * stopped before its files are read. The error is a cause without a subject.
 */
bool attachment_add(struct agents *agents, pid_t pid, bool has_run_long, GError **error);

/* Makes a gap of each process that has lost its agent. Comes before they are finished. */
void attachment_check(struct agents *agents);

/* Detaches from all that are in `agents->attached`, and from their forks. */
void attachment_end(struct agents *agents);
