/* The series "heap" and "rss" of one process. */
#pragma once

#include "heap/snapshot.h"
#include "os/proc_files.h"

/* The last values, since only changes are stored. */
struct heap_timeline {
	int64_t heap;
	int64_t rss;
	int64_t highest_rss;
	int64_t read_at;
	struct proc_memory memory; /* as the kernel gave it, with the agent's own */
	int64_t block_table_bytes;
};

void heap_timeline_read(struct heap_timeline *timeline, const struct agent_process *process);

/* Adds the peak and the end, with the exact figures of the last snapshot. */
void heap_timeline_finish(const struct snapshot *snapshot, const struct agent_process *process);
