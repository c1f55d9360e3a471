/*
 * Reads what a process's resident memory consists of, and puts that and pinned-bytes in the
 * profile. Besides the readings at marks and at the end there are some in between, for a process
 * that is killed or that frees everything before it exits.
 */
#pragma once

#include "heap/older_memory.h"
#include "heap/unseen_memory.h"

struct resident_watch {
	struct older_memory older;
	GArray *pinned; /* of int64_t, by row, as the file has it */
	/* The process's figures at the last reading, and at the last look at whether one is due. */
	struct resident_level {
		int64_t resident;
		int64_t heap;
	} when_read, when_asked;
	int64_t read_at;
};

/* To be called when the process joins. */
void resident_watch_init(struct resident_watch *watch, const struct agent_process *process);
void resident_watch_deinit(struct resident_watch *watch);

/* Does nothing if the process has gone or may not be looked at. */
void resident_watch_read(struct resident_watch *watch, struct snapshots *all,
			 struct agent_process *process, const struct unseen_memory *unseen);

/* After each reading of the timeline. `*effort` sums the CPU time of all that were not asked for.
 */
void resident_watch_read_if_due(struct resident_watch *watch, struct snapshots *all,
				struct agent_process *process, const struct unseen_memory *unseen,
				const struct heap_timeline *timeline, int64_t *effort);
