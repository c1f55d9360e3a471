/*
 * Stopping a thread ends the system call in which it waits. The kernel starts most such calls again
 * by itself, but epoll_wait() and its kin fail with EINTR, and a write that is half done returns
 * short. These are made to go on as if nothing had happened, with what is left of their timeouts.
 */
#pragma once

#include <glib.h>

#include "link/trace/tracee.h"

struct blocked_calls {
	GHashTable *waits;	   /* by thread */
	GHashTable *clock_offsets; /* of the scheduler's clocks from ours, by CPU */
};

void blocked_calls_init(struct blocked_calls *calls);
void blocked_calls_deinit(struct blocked_calls *calls);

/* Before the thread is interrupted. */
void blocked_calls_note(struct blocked_calls *calls, pid_t pid, pid_t tid);

/* Once it has stopped. */
void blocked_calls_resume(const struct blocked_calls *calls, pid_t pid, struct tracee *thread);

/* The part of that which needs no note: the call does not fail unless a signal's handler runs. */
void blocked_call_restart(struct tracee *thread);

/* For a thread that has not stopped. */
bool blocked_call_may_be_exec(pid_t tid);
