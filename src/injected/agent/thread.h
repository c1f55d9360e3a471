/* The agent's state in one thread, and the guard that keeps the agent out of its own way. */
#pragma once

#include "injected/agent/process.h"
#include "injected/agent/stack_memo.h"
#include "injected/agent/walk.h"

/* It outlives its thread, whose last allocations come after every destructor, and is then reused.
 */
struct thread {
	uint32_t id;		    /* in the log */
	struct address_range stack; /* the part of its own stack that is known to be readable */
	struct stack_memo memo;
	int64_t held_back[RESOURCE_COUNT]; /* changes that the gauges do not have yet */
	uint64_t last_block;
	uint64_t skip_after_last_block;
	uint64_t random_state;

	uint64_t stack_floor; /* what lies below is some other stack */
	struct site_list walked;
	struct site_list walked_at_tick;
	void *tick_stack;
	int timer; /* its id plus one */
	int tid;
	bool stands_for_many;
	struct thread *next;
};

struct thread_local_state {
	uint64_t bytes_to_skip; /* allocations that fit in this are not looked at */
	struct thread *thread;
	uint32_t generation; /* the process's, when `thread` was last checked */
	bool is_busy;	     /* in a hook, so that further calls are the allocator's or our own */
	bool is_in_allocator;
	bool holds_lock;
	bool blocks_tick_signal; /* as far as the program knows */
	/* C++ libraries round some requests up before they call the C allocator. */
	size_t size_before_rounding;
	size_t rounded_size;
};

extern __thread struct thread_local_state local;

/* Returns what it was before. */
static inline bool thread_set_busy(bool is_busy)
{
	bool was_busy = local.is_busy;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	local.is_busy = is_busy;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return was_busy;
}

static inline bool thread_is_current(void)
{
	return local.generation == __atomic_load_n(&process.generation, __ATOMIC_ACQUIRE);
}

struct thread *thread_enter_slowly(void);

/* NULL if this call is not to be recorded. Otherwise thread_leave() must follow. */
static inline struct thread *thread_enter(void)
{
	if (unlikely(thread_set_busy(true)))
		return NULL;
	return likely(thread_is_current()) ? local.thread : thread_enter_slowly();
}

static inline void thread_leave(void)
{
	thread_set_busy(false);
}

/* The same, if the recorder wants any of `features`. */
static inline struct thread *thread_enter_for(enum agent_feature features)
{
	if (process.state != PROCESS_NEW && !(process.settings.features & features))
		return NULL;
	struct thread *thread = thread_enter();
	if (thread && !(process.settings.features & features)) {
		thread_leave();
		return NULL;
	}
	return thread;
}

/* Makes sure that the process and this thread are known to the recorder. */
static inline void thread_introduce(void)
{
	if (thread_enter())
		thread_leave();
}

/* Whether `sp` is in the thread's own stack, whose known part then reaches down to it. */
bool thread_owns_stack_at(struct thread *thread, uint64_t sp);
