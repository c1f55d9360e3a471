/* What may forbid us to trace a process, or to have it make calls. Errors give cause and remedy. */
#pragma once

#include "injected/shared/filters.h"
#include "link/trace/frozen_threads.h"
#include "os/error.h"

/* Finds what can be known without touching the process. The code is ESRCH if it has gone. */
bool permission_check(pid_t pid, GError **error);

/* Waits a bounded while for tracers of other recorders to let go of a thread. */
void permission_await_tracers(pid_t tid);

/* For an errno of ptrace. */
bool permission_explain(pid_t pid, int cause, GError **error);

/*
 * Finds the seccomp filters of all threads. `seccomp` holds those that are known already, which
 * have to do without the privilege to read them. Those that we run under ourselves are left out
 * then.
 */
bool permission_read_filters(const struct frozen_threads *threads, struct filters *seccomp,
			     GError **error);
