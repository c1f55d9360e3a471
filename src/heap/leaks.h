/* Finds the blocks that no pointer leads to, in a process that waits at its exit. */
#pragma once

#include "heap/live_blocks.h"

/*
 * Returns all live blocks, with `is_reached` set; NULL if the memory cannot be read. `sp` and
 * `thread_pointer` are those of the thread that exits.
 */
GArray *leaks_search(struct agent_process *process, uint64_t sp, uint64_t thread_pointer);
