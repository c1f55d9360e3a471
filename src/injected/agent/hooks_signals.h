/* Keeps the timer's signal and its stack out of the program's sight. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* For the handlers that were installed before the first timer. */
void hooks_signals_adopt_handlers(void);

/* `signals`, or a copy in `room` without ours. Only a set that was filled by hand has it. */
const sigset_t *hooks_signals_without_tick(const sigset_t *signals, sigset_t *room);

/* For syscall(). Returns whether it has made the call, whose failure is a negative errno. */
bool hooks_signals_system_call(long number, const long arguments[6], long *result);
