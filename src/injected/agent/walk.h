/* Walks with all registers and checks every read: for signals, coroutines and odd frames. */
#pragma once

#include <stddef.h>

#include "injected/agent/python_stack.h"
#include "unwind/architecture.h"

struct site_list {
	uint32_t *sites;
	size_t capacity;
	/* Earlier stacks, from their root on. Deep ones would miss the cache for each node. */
	struct known_call *calls;
	struct python_host_frame *hosts; /* filled only where there is Python */
	struct python_frames python;
};

struct thread;

/* Returns the stack's node, for a task of thread_run(). */
uint32_t walk_from_hook(struct thread *thread);

/* The same with no walk: merges `thread->walked.python` with the native frames of the memo. */
uint32_t walk_merge_memo(struct thread *thread);

/* Like the first. It gives up once `*depth` is past `max_depth`. The result then means nothing. */
uint32_t walk_from_signal(struct thread *thread, const void *context, size_t max_depth,
			  size_t *depth);

/* For a task of thread_run(): the registers of the innermost function outside us and `skipped`. */
struct registers walk_to_program(struct thread *thread, struct address_range skipped);
