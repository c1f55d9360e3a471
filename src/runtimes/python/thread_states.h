/* Finds the interpreter's state of a thread of which only the kernel's id is known. */
#pragma once

#include "runtimes/python/reader.h"

struct python_thread_states {
	GHashTable *by_tid; /* in the process's own namespace; NULL until the first search */
	bool has_own_ids;   /* it is in another PID namespace than we are */
};

void python_thread_states_deinit(struct python_thread_states *states);

/* All zeros if the interpreter does not know the thread. */
struct python_thread python_thread_states_find(struct python_thread_states *states,
					       const struct python_memory *memory,
					       const struct python_runtime *runtime, uint32_t tid);
