/* Keeps the timer's signal, its stack and the handler of fatal signals out of the program's sight.
 * Needs no C library.
 */
#pragma once

#include "injected/agent/signal_frame.h"

/* What the kernel's action for a signal does not tell of the program's. */
struct disguise {
	sighandler_t handler;
	bool blocks_ticks;
	struct signal_action covered;
};

/* Whether the action for this signal may be another than the program takes it for. */
bool hooks_signals_is_watched(long number);

/* To be taken before a change, for hooks_signals_reveal(). */
struct disguise hooks_signals_disguise_of(int number);

/* Turns the program's action into the kernel's, and back. fatal_signal_cover() follows SIG_DFL. */
void hooks_signals_disguise(int number, sighandler_t *handler, unsigned long flags, uint64_t *mask);
void hooks_signals_reveal(const struct disguise *disguise, struct signal_action *action);

/* For the handlers that were installed before we had anything to hide. */
void hooks_signals_adopt_handlers(void);

/* `signals`, or a copy in `room` without ours. Only a set that was filled by hand has it. */
const sigset_t *hooks_signals_without_tick(const sigset_t *signals, sigset_t *room);

/* For syscall(). Returns whether it has made the call, whose failure is a negative errno. */
bool hooks_signals_system_call(long number, const long arguments[6], long *result);
