/* The calling thread's Python frames, as sites. */
#pragma once

#include "injected/agent/process.h"
#include "injected/python/merge.h"

#define PYTHON_MAX_PLACES 11

/* The words of a thread that held its state when that was found. One of them is Python's own. */
struct python_variable {
	uint64_t state;
	const uint64_t *words;
	uint32_t era; /* the process's */
	uint8_t place_count;
	uint8_t places[PYTHON_MAX_PLACES]; /* in `words` */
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
