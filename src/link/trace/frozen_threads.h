/* Holds the threads of a process still. This is for a job of tracer.h. */
#pragma once

#include <glib.h>

#include "link/trace/tracee.h"

enum freeze_extent {
	FREEZE_ALL,
	FREEZE_ONE, /* any will do */
};

struct frozen_threads {
	pid_t pid;
	/* Of struct tracee. One that is not stopped is in the kernel, and stops as it leaves. */
	GArray *all;
	int refusal; /* an errno, if some thread may not be traced */
	pid_t refuser;
};

/* Returns whether all that were wanted have stopped. Needs a deinit either way. */
bool frozen_threads_init(struct frozen_threads *threads, pid_t pid, enum freeze_extent extent,
			 int64_t patience);

/* Lets them go on. The calls in which they waited are resumed. It may be called twice. */
void frozen_threads_deinit(struct frozen_threads *threads);

static inline struct tracee *frozen_thread_at(const struct frozen_threads *threads, size_t index)
{
	return &g_array_index(threads->all, struct tracee, index);
}
