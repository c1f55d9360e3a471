/* What blocked_calls.c needs of the processor, for a stopped thread that was in a system call. */
#pragma once

#include "link/trace/tracee.h"

/* A call, as /proc showed it shortly before the thread was stopped. */
struct seen_call {
	long number;
	uint64_t first_argument;
};

/* NULL, or why no thread may be stopped on this system. */
const char *interrupted_call_obstacle(void);

/*
 * If the call has failed with EINTR, makes it start again unless a signal's handler runs. `seen`
 * may be NULL. Returns whether the thread is still in that call.
 */
bool interrupted_call_restart(struct tracee *thread, const struct seen_call *seen);

/* Whether the call is now to start again in that way. */
bool interrupted_call_is_restarted(const struct tracee *thread);

/* Code that has the instruction inline may expect its arguments to stay in their registers. */
bool interrupted_call_is_in_wrapper(const struct tracee *thread);

/*
 * For a transfer that has returned `done`. The rest is transferred by a few instructions of ours,
 * which then report the sum. The caller stores the registers.
 */
void interrupted_call_continue(pid_t pid, struct tracee *thread, const struct seen_call *seen,
			       int64_t done);
