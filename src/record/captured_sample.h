/* One sample as a capture delivers it, before unwinding. It points into the capture's ring. */
#pragma once

#include <linux/perf_event.h>

#include "injected/python/layout.h"
#include "record/blocked_call.h"
#include "record/stack_copy.h"
#include "unwind/architecture.h"

#define CAPTURED_WAIT UINT32_MAX
#define CAPTURED_WAKE (UINT32_MAX - 1)

/* The sample of a wake-up is of the thread that was running, and its amount that of the wait. */
struct captured_wake {
	uint32_t waiter_pid;
	uint32_t waiter_tid;
	uint64_t futex;		    /* that the woken thread waited on, or 0 */
	const char *waker_name;	    /* of its process */
	uint64_t waker_blocked_ago; /* these two are as in struct sampler_wake */
	uint64_t waker_resumed_ago;
	bool is_futex_shared; /* between processes */
	bool was_for_disk;    /* the kernel counted the wait as one for input or output */
	bool is_outside;      /* the waker is not recorded, and its sample has only kernel frames */
	bool is_kernel_thread;
};

struct captured_sample {
	int64_t time;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint32_t source; /* the index of its event, CAPTURED_WAIT or CAPTURED_WAKE */
	uint32_t weight; /* how many like it it stands for */
	uint64_t amount; /* the period, if the kernel adjusts that; or the time blocked */
	uint64_t runnable;
	uint64_t length;     /* as in struct wait */
	uint64_t precise_pc; /* or 0 */
	bool is_exiting;
	bool is_idle;
	bool is_young; /* see young_threads.h */
	bool is_from_tracepoint;
	bool is_still_waiting; /* the stack is in the thread's memory, and not here */
	bool is_same_wait;     /* the stack is that of the last sample of a wait under way */
	bool is_preempted;     /* the wait was only for a CPU */
	bool in_kernel;
	bool has_user_state;
	bool is_foreign_abi;
	struct registers registers;
	uint64_t blurred_return; /* or 0; a frame with this return address is shown at the next */
	uint32_t blurred_location;
	struct stack_copy stack;
	struct stack_piece arguments; /* of a young process, now and then; else empty */
	struct python_stack python;   /* the code that is new in it lies in `stack` */
	uint64_t descriptor;	      /* tells the C library's, if it is still waiting */
	struct blocked_call call;     /* of a wait */
	struct captured_wake wake;
	const uint64_t *kernel_frames; /* the innermost first */
	size_t kernel_depth;
	const struct early_walk *early_walk; /* or NULL; see user_frames.h */
};

/* A call chain that the kernel has made for an event begins with a mark of where it is from. */
static inline void captured_sample_set_kernel_frames(struct captured_sample *sample,
						     const uint64_t *frames, size_t depth)
{
	for (; depth && *frames >= PERF_CONTEXT_MAX; depth--)
		frames++;
	sample->kernel_frames = frames;
	sample->kernel_depth = depth;
}
