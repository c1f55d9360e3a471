/* One sample as a capture delivers it, before unwinding. It points into the capture's ring. */
#pragma once

#include "injected/python/layout.h"
#include "record/stack_copy.h"
#include "unwind/architecture.h"

#define CAPTURED_WAIT UINT32_MAX

struct captured_sample {
	int64_t time;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint32_t source; /* the index of its event, or CAPTURED_WAIT */
	uint32_t weight; /* how many like it it stands for */
	uint64_t amount; /* the period, if the kernel adjusts that; or the time blocked */
	uint64_t runnable;
	uint64_t precise_pc; /* or 0 */
	bool is_exiting;
	bool is_idle;
	bool is_young; /* see young_threads.h */
	bool is_from_tracepoint;
	bool is_still_waiting; /* the stack is in the thread's memory, and not here */
	bool is_same_wait;     /* the stack is that of the last sample of a wait under way */
	bool in_kernel;
	bool has_user_state;
	bool is_foreign_abi;
	struct registers registers;
	struct stack_copy stack;
	struct python_stack python;    /* the code that is new in it lies in `stack` */
	uint64_t thread_pointer;       /* if it is still waiting */
	uint64_t futex;		       /* the word that its system call is about, or 0 */
	const uint64_t *kernel_frames; /* the innermost first */
	size_t kernel_depth;
	const struct early_walk *early_walk; /* or NULL; see user_frames.h */
};
