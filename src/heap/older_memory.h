/*
 * A forked child and a process that was attached to have blocks that the table lacks. This tells
 * where those cannot be, so that nothing else is taken for free memory.
 */
#pragma once

#include "heap/block_reader.h"

/* Ranges, as they were when the process joined. NULL if it had no blocks then. */
struct older_memory {
	GArray *mapped;
	GArray *touched;
};

/* To be called before its agent starts, which is told to remember where freed blocks lay. */
void older_memory_init(struct older_memory *older, const struct agent_process *process);
void older_memory_deinit(struct older_memory *older);

/* The ranges of whole pages that may hold older blocks, if they are the allocator's. */
GArray *older_memory_list_doubtful(const struct older_memory *older, struct block_reader *reader);
