/*
 * Compares the memory that the kernel says a process has with what its agent saw. An allocator that
 * we do not know, or hooks that were bypassed, leave no other trace.
 */
#pragma once

#include "heap/timeline.h"

/* In bytes. */
struct footprint {
	int64_t anonymous; /* in memory or in swap */
	int64_t brk;	   /* the size of the heap that brk() grows, touched or not */
};

struct unseen_memory {
	struct footprint highest;
	int64_t data_when_listed; /* the process's private mappings at the last look at them */
	int64_t uncounted_bytes;  /* in stacks and the agent's lesser tables, when those were last
				     told  apart */
	uint32_t gap;
	bool is_hidden;
	bool has_unexplained_brk;
	bool has_unseen_blocks; /* in the heap of brk(), so that no part of it is known to be free
				 */
};

/* After each reading of the timeline. Makes a gap, or enlarges it, if much is unexplained. */
void unseen_memory_check(struct unseen_memory *unseen, const struct heap_timeline *timeline,
			 const struct agent_process *process);

/* Makes the gap at once, for an allocator that is known to be out of reach. */
void unseen_memory_declare_hidden(struct unseen_memory *unseen,
				  const struct agent_process *process);

/* Raises `bound` to what a fork of this process may have without allocating anything. */
void unseen_memory_bound_forks(const struct unseen_memory *unseen,
			       const struct heap_timeline *timeline,
			       const struct agent_process *process, struct footprint *bound);

bool unseen_memory_exceeds(pid_t pid, const struct footprint *bound);
