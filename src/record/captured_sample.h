/* One sample as a capture delivers it, before unwinding. It points into the capture's ring. */
#pragma once

#include "record/stack_copy.h"
#include "unwind/registers_x86_64.h"

struct captured_sample {
	int64_t time;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint32_t weight; /* in periods */
	bool in_kernel;
	bool has_user_state;
	bool is_foreign_abi;
	struct registers registers;
	struct stack_copy stack;
	const uint64_t *kernel_frames; /* the innermost first */
	size_t kernel_depth;
};
