/*
 * What the agent and a recorder that attaches both know of signals. The recorder does for the
 * threads that it finds what the agent does for later ones, and undoes the work of both.
 */
#pragma once

#include "injected/agent/signal_types.h"

/* See tick_signal.h. */
#define TICK_SIGNAL 33
#define TICK_BIT SIGNAL_BIT(TICK_SIGNAL)

#define SIGNAL_STACK_DISARMS_ITSELF (1U << 31) /* SS_AUTODISARM, which the C library lacks */

/* A tick needs a few pages. The rest is for those of the program's handlers that stay there. */
#define SIGNAL_STACK_MAPPING_SIZE (256 << 10)
#define SIGNAL_STACK_SIZE (SIGNAL_STACK_MAPPING_SIZE - 64)

/* Lies just above each of our signal stacks. */
struct signal_stack_note {
	stack_t programs; /* what the program takes for its thread's alternate stack */
	uint64_t older;	  /* the start of the next stack in the list, or 0 */
	int32_t timer;
	int32_t timer_pid; /* the process that has this timer, which a fork does not; or 0 */
	/* A thread that the recorder has given the stack and the timer, until it has joined. */
	int32_t early_tid;
	uint32_t is_kept;    /* a thread still had it after detaching, so no other may get it */
	int64_t early_start; /* that thread's CPU time as its timer began; 0 if it is unknown */
};

_Static_assert(SIGNAL_STACK_SIZE + sizeof(struct signal_stack_note) <= SIGNAL_STACK_MAPPING_SIZE,
	       "the note fits");

/*
 * `signal_stacks`. None is ever unmapped, since the frame of a handler that has yet to return can
 * install it again. So the list outlasts a session, and the next one uses the same stacks.
 */
struct signal_stacks {
	uint64_t newest;
	uint64_t spare; /* from here on, no thread of this session has got one */
};

/* Go asks the kernel for the stack, past the C library, and its handlers insist on being there. */
static inline bool signal_action_is_gos(int number, unsigned long flags, uint64_t mask)
{
	const unsigned long wanted = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
	mask |= SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(32);
	return number == SIGSEGV && (flags & wanted) == wanted && (uint32_t)mask == UINT32_MAX;
}
