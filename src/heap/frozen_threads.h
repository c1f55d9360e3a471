/* Holds all threads of a process still, through ptrace, and gives their registers. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct frozen_thread {
	pid_t tid;
	int held_signal;
	uint64_t sp;
	uint64_t thread_pointer;
	uint64_t registers[34];
};

/* Appends to `threads`. Fails if there are several and some of them could not be stopped. */
bool frozen_threads_freeze(GArray *threads, pid_t pid);
void frozen_threads_thaw(GArray *threads);
