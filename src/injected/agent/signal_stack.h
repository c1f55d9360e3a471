/*
 * Ticks must need no room on the program's stacks, so the alternate signal stack that the kernel
 * knows of in a sampled thread is ours, and the program's is only written down.
 *
 * The kernel then also puts the frame of any handler with SA_ONSTACK on our stack. Such a handler
 * is therefore installed behind an entry of ours, which moves the frame to where the kernel would
 * have put it and jumps to the handler. Nothing stays behind on our stack, so the handler may
 * return, jump away or switch contexts, and ticks may interrupt it.
 *
 * fatal_signal.h uses the same stack for an overflow, and the same entry to see a handler start.
 */
#pragma once

#include "injected/agent/signal_frame.h"
#include "injected/agent/signal_layout.h"

/* Whether threads of this process may have our stack. */
bool signal_stack_is_emulated(void);

/* With the lock held. Gives this thread the stack in `*memory`, or a new one if that is NULL. */
bool signal_stack_start(void **memory);

/* Of this thread's stack, which it may have from the recorder. NULL if it has none. */
struct signal_stack_note *signal_stack_note(void);

/*
 * A thread that was in a handler as the recorder attached has the program's stack again. This has
 * the kernel install ours as the tick with this context returns.
 */
void signal_stack_reinstall(ucontext_t *context);

/* Calls function(argument) on this thread's stack of ours, from a handler that blocks all signals.
 */
void signal_stack_call(void *argument, void (*function)(void *));

/* sigaltstack() as the program sees it. A failure is a negative errno. */
long signal_stack_change(const stack_t *wanted, stack_t *old);

/* Whether this thread runs on what the program takes for its alternate stack. */
bool signal_stack_is_in_use(void);

/* What to install for the program's handler, which is then remembered. */
sighandler_t signal_stack_wrap(int number, sighandler_t handler, unsigned long flags,
			       const void *mask);

/* The program's handler behind signal_stack_entry(). */
sighandler_t signal_stack_handler(int number);

void signal_stack_entry(int number);
