/* Reads Python's frames and code from outside the process. */
#pragma once

#include "runtimes/python/codes.h"

struct python_memory {
	uint32_t pid; /* or 0 */
	/* Is asked first, for memory that was copied at the right moment. May be NULL. */
	bool (*read_copy)(const struct python_memory *memory, uint64_t address, void *bytes,
			  size_t size);
	void *context;
};

bool python_memory_read(const struct python_memory *from, uint64_t address, void *bytes,
			size_t size);

struct python_thread {
	uint64_t descriptor; /* the C library's, which is the interpreter's id for the thread */
	uint64_t state;	     /* that it had in the interpreter, which saves a search; or 0 */
};

/* Only for a thread that stands still. `frames` is where the result's will lie. */
struct python_stack python_read_stack(struct python_memory *memory,
				      const struct python_runtime *runtime,
				      struct python_thread thread, GArray *frames);

/* Returns the number of the frame's code in `codes`, or 0 if that is there no more. */
uint32_t python_read_code(struct python_memory *memory, const struct python_runtime *runtime,
			  const struct python_frame *frame, struct python_codes *codes);
