/* Signals as the kernel has them, below the C library. signal_frame_*.c knows each processor's. */
#pragma once

#include "injected/agent/layout.h"
#include "injected/agent/signal_types.h"
#include "injected/shared/system.h"

/* What signal_stack_entry() gets back, in two registers. */
struct signal_destination {
	sighandler_t handler;
	int64_t distance;
};

/* `frame` is the entry's stack pointer, and `clue` a register, for signal_frame_is_kernels(). */
struct signal_destination signal_stack_prepare(int number, struct signal_frame *frame,
					       uint64_t clue);

static inline long signal_change_action(int number, const struct signal_action *action,
					struct signal_action *old)
{
	return system_call(rt_sigaction, number, action, old, SIGNAL_SET_SIZE);
}

/* Not the opposite of system_can_read(), since a filter may keep us from finding out. */
static inline bool signal_is_bad_pointer(const void *pointer)
{
	return !pointer || system_call(rt_sigprocmask, -1, pointer, 0, SIGNAL_SET_SIZE) == -EFAULT;
}

/* Our own handlers run on the alternate stack, with all signals blocked. */
#define SIGNAL_OWN_ACTION(function)                                                  \
	{                                                                            \
		.handler_with_context = (function),                                  \
		.flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SIGNAL_HAS_RESTORER, \
		.restorer = signal_return, .mask = UINT64_MAX                        \
	}
#define SIGNAL_HAS_RESTORER 0x04000000

/* Where they return to. */
void signal_return(void);

/* Whether the kernel has started a handler here, and no function has called it. */
bool signal_frame_is_kernels(const struct signal_frame *frame, uint64_t clue);

/* How far from here the kernel would have put the frame on a stack that ends at `top`. */
int64_t signal_frame_distance_to(const struct signal_frame *frame, uint64_t top);

struct signal_frame *signal_frame_copy(struct signal_frame *frame, int64_t distance);

/* For a context at a handler's first instruction, whose own frame has moved by `distance`. */
void signal_follow_frame(ucontext_t *context, int64_t distance);

/*
 * Whether the kernel has put a frame in this readable memory. What an earlier signal left in dead
 * stack passes only if its start, middle and end are all untouched.
 */
bool signal_frame_lies_in(uint64_t start, uint64_t end);

/* Signals that are pending together arrive one on top of the other, before any handler has run. */
const ucontext_t *signal_interrupted_context(const ucontext_t *context);

/* This may take a system call of ours, so other conditions should come first. */
bool signal_follows_system_call(const ucontext_t *context);

/* What the last one returned, if it does. */
long signal_system_call_result(const ucontext_t *context);

/* Whether the thread may just have unblocked signals. */
bool signal_follows_unblocking(const ucontext_t *context);

/* The signal has ended a wait that has a mask of its own. Has it start again, if that can be done.
 */
void signal_restart_wait(ucontext_t *context);

/* The program is about to make a call with these first arguments, which may be such a wait. */
void signal_expect_system_call(long number, long first, long second);

/* Fills in all but the thread pointer. */
void signal_describe_asker(const ucontext_t *context, struct agent_asker *asker);

/* The processor that the handler runs on, or TICK_UNKNOWN_CPU. */
uint32_t signal_current_cpu(void);
