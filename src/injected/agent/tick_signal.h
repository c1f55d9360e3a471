/*
 * The signal of the timers is the one with which the C library makes all threads change their user.
 * The library hides it from programs: its functions never block it, wait for it or change its
 * action. So no signal, mask or action of the program's has to be emulated, and all of them pass
 * through fork and exec untouched. Go, too, leaves it alone. Exec drops a pending tick with its
 * timer.
 *
 * The kernel raises a tick only as a thread returns to user mode, so none interrupts a system call.
 * The exception is a tick that is pending, because the program went past the library to block it.
 * It ends a wait that has a mask of its own, and the handler then starts that wait again.
 */
#pragma once

#include "injected/agent/places.h"
#include "injected/agent/signal_frame.h"
#include "injected/agent/signal_layout.h"

/* Installs our handler, or does so again: the C library puts its own there with the first thread.
 */
bool tick_signal_take(void);

bool tick_signal_is_taken(void);

/* What a thread's ticks carry, to show that its thread-local storage is still the same. */
static inline uint64_t tick_signal_value(void)
{
	return AGENT_IS_PRELOADED ? system_thread_pointer() : 0;
}

/* rt_sigaction() for this signal, as the program sees it. */
long tick_signal_change_action(const struct signal_action *action, struct signal_action *old);

/* Whether the tick was blocked until a wait with a mask of its own let it through. */
bool tick_signal_has_ended_wait(const ucontext_t *context);
