/*
 * An exec holds a lock that PTRACE_SEIZE needs, until the process's other threads have gone. Those
 * that we have seized go only once we reap them, so both sides would wait for good. The call cannot
 * be made to fail, but it lets a signal's handler run, and a timer's handler does the reaping.
 */
#pragma once

#include "link/trace/frozen_threads.h"

/* For the calling tracer. Only one may exist at a time. */
struct reaper {
	bool has_timer;
	struct sigaction old_action;
	sigset_t old_mask;
};

void reaper_init(struct reaper *reaper);
void reaper_deinit(struct reaper *reaper);

/* Seizes one more thread beside `threads`. Sets errno if that fails. */
bool reaper_seize(const struct frozen_threads *threads, pid_t tid);

/* Does nothing unless the thread has ended. The first is left to the kernel and to its parent. */
void reaper_reap(pid_t pid, pid_t tid);
