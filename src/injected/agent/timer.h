/* The timer capture: each thread has a timer on its own CPU clock, and unwinds in the signal. */
#pragma once

#include <ucontext.h>

#include "injected/agent/tick_budget.h"

struct thread;

/* Enough of a stack to tell whether a walk that gave up was probably in it again. */
struct stack_sketch {
	uint32_t node;
	uint64_t callers; /* a hash of the innermost sites */
	uint64_t sp;
	size_t depth;
};

struct thread_timer {
	int id; /* plus one; 0 if there is none */
	bool is_in_tick;
	void *signal_stack;
	int64_t due;	  /* the timer's clock at the end of the last period that was signalled */
	int64_t own_time; /* spent in ticks, and not yet taken off the periods of later ones */
	struct tick_budget budget;
	struct stack_sketch deep_stacks[AGENT_FAMILIAR_STACKS];
	size_t deep_stack_count;
	int spare_walks; /* of whole stacks, beyond those that the budget chooses */
};

/* With the lock held, in the thread itself. */
void timer_start(struct thread *thread);

/* Without the lock. No tick comes after this, in any thread or forked child. Exec needs no such
 * care, since the kernel then deletes the timers and their pending signals. */
void timer_stop_all(void);

/*
 * The kernel looks at CPU timers only at its own tick, and counts the `periods` in between. Fails
 * if the thread is not recorded, and so has no use for the timer.
 */
bool timer_take_tick(int64_t periods, ucontext_t *context);
