/*
 * Puts Python frames among native ones. A run of them belongs in the native frame that holds its
 * marker, which needs no symbols and holds however the compiler has split up the evaluator. Before
 * 3.11 there are no markers, and each call of the evaluator runs one frame.
 */
#pragma once

#include "injected/python/layout.h"

struct python_host_frame {
	uint64_t sp;
	uint64_t pc;
};

struct python_guest_frame {
	uint64_t marker;
	uint32_t id;	   /* 0 to leave it out */
	uint32_t position; /* how many native frames lie inside it */
};

/* Both lists start with the innermost frame. */
struct python_merge {
	const struct python_runtime *runtime;
	const struct python_host_frame *hosts;
	size_t host_count;
	struct python_guest_frame *guests;
	size_t guest_count;
	bool are_whole; /* both reach the thread's entry */
};

/* Whether a thread with these native frames is running Python code. */
bool python_merge_has_evaluator(const struct python_merge *merge);

/* `ids` are those of the native frames, and have room for the others. Returns the new count. */
size_t python_merge(const struct python_merge *merge, uint32_t *ids);
