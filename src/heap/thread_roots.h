/* What the threads of a process hold: in registers, on stacks and in thread-local storage. */
#pragma once

#include "heap/loaded_images.h"
#include "link/trace/frozen_threads.h"

struct thread_state {
	pid_t tid;
	uint64_t thread_pointer;
	uint64_t sp;   /* nothing below it is in use */
	GArray *words; /* of uint64_t, from its registers */
};

/*
 * Returns a struct thread_state for each of the `frozen`. `asker` is the address of a struct
 * agent_asker or 0. That thread is listed as it describes itself, even if it is not frozen.
 */
GArray *thread_roots_read_states(struct search_space *space, const GArray *frozen, uint64_t asker);

/* Adds to the space's lists, which needs its blocks. `pid` is the id of the first thread. */
void thread_roots_add(struct search_space *space, const GArray *states,
		      const struct loaded_images *images, pid_t pid);

/* Whether the word at `address`, which points into a stack, is where a context left that stack. */
bool thread_roots_is_saved_context(struct search_space *space, uint64_t address);
