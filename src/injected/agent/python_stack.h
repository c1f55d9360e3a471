/* The calling thread's Python frames, as sites. */
#pragma once

#include "injected/agent/process.h"
#include "injected/python/merge.h"

/* Where Python keeps a thread's state for that thread. */
struct python_variable {
	const uint64_t *place;
	uint64_t state;
	uint32_t era; /* the process's */
};

struct python_frames {
	struct python_guest_frame *guests; /* room for PYTHON_MAX_DEPTH, once there have been any */
	size_t count;
	bool is_too_deep;
	bool is_of_known_state; /* they are all that python_stack_known_state() leads to */
};

/* `is_in_hook` unless a signal has interrupted the thread. */
void python_stack_read(struct python_frames *frames, bool is_in_hook);

/* The thread's state if it can be had without a search, and is safe to read; or 0. */
uint64_t python_stack_known_state(void);
