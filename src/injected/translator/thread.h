/* A thread of the program, while the dispatcher has it. */
#pragma once

#include <signal.h>

#include "injected/translator/random.h"
#include "injected/translator/trace.h"
#include "injected/translator/turns.h"

#define SIGNAL_COUNT 65

/* As the kernel has it. */
struct signal_action {
	uint64_t handler;
	uint64_t flags;
	uint64_t restorer;
	uint64_t mask;
};

/* What the kernel says of the processor's state, in the unused end of its legacy part. */
struct state_description {
	uint32_t magic;
	uint32_t extended_size;
	uint64_t features;
	uint32_t size;
	uint32_t padding[7];
};

/* One that has come and waits for the dispatcher. All others are blocked meanwhile. */
struct pending_signal {
	siginfo_t info;
	uint64_t mask; /* the program's, to be restored after its handler */
	uint64_t error, trap, fault_address;
	struct state_description state;
};

/* Where a signal stopped a trace. */
struct interruption {
	const struct trace *trace;
	size_t executed;
	uint64_t repeats; /* of the instruction after those */
};

struct thread_state {
	uint64_t registers[CPU_REGISTER_COUNT];
	uint64_t flags;
	uint64_t pc;
	uint64_t host; /* where to go on */
	void *own_stack;
	volatile int has_pending_signal;

	struct area *area;	 /* that gs points to */
	uint64_t resumed_r11;	 /* the program's, or the clock if that is borrowed */
	struct models *models;	 /* NULL without events */
	struct area *other_area; /* NULL until it has to count what is not collected */
	bool is_collecting;
	bool is_bare;	    /* see bare.h */
	bool is_unread;	    /* `area` is not the one that the recorder reads */
	bool is_guest;	    /* in the memory of another process, as a child of vfork() is */
	bool is_in_handler; /* the frames are those of a signal handler */
	uint64_t number;    /* by which the recorder knows it */

	struct sharing *sharing;	       /* NULL without --sharing */
	struct sharing_origin *sharing_origin; /* until it has started */
	bool shares_memory;		       /* with the thread that made it */

	struct random_stream random;
	struct turn turn;
	uint32_t *start_lock; /* which its parent holds for it until the recorder knows it */

	struct pending_signal signal;
	struct interruption interruption;
	bool is_stepping;
	bool has_waiting_mask; /* the system call at hand waits with this one: */
	uint64_t waiting_mask;
	uint64_t first_mask; /* of a new thread */
	stack_t signal_stack;
	struct signal_action *actions; /* the program's, or zeros where it has set none */
	struct signal_action own_actions[SIGNAL_COUNT];
	const struct thread_state
		*waiting_parent; /* of a child of vfork(), which continues its calls */
	bool has_debugger;	 /* which expects to meet the next program, and not us */
	bool has_address_filter; /* see sandbox.h */
	bool is_native;		 /* it is no longer translated */
	uint32_t has_left_stack; /* of a spare one */
	void *exec_memory;	 /* which a child of vfork() leaves behind */
	size_t exec_memory_size;
};

static inline int64_t *thread_counter(const struct thread_state *thread, uint32_t place)
{
	return (int64_t *)((char *)thread->area + place);
}

static inline bool thread_has_probes(const struct thread_state *thread)
{
	return thread->models && !thread->is_bare;
}

/* The trace at its pc, or NULL if no code can run there. Takes the lock if need be. */
static inline struct trace *thread_trace(const struct thread_state *thread)
{
	return trace_get(thread->pc, thread->is_bare);
}

/* Runs the first thread from `pc`. */
__attribute__((noreturn)) void thread_run_first(uint64_t pc, uint64_t sp, uint64_t lineage);

/* The system calls. The arguments are those of clone(), and the thread stands after the call. */
long thread_clone(struct thread_state *thread, long number, const long arguments[6]);
long thread_exit(struct thread_state *thread, long status);
long thread_exit_group(struct thread_state *thread, long status);

/* From its next instruction on it runs natively, and for good. Fails if a signal is pending. */
bool thread_end_translation(struct thread_state *thread);

/* Takes the thread and its frames to bare code, to its other area or back, as is due now. */
void thread_follow_switches(struct thread_state *thread);
void thread_toggle_collection(struct thread_state *thread);
