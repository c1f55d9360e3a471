/* The timer capture: each thread has a timer on its own CPU clock, and unwinds in the signal. */
#pragma once

#include "injected/agent/thread.h"

/* It is ignored by default, so one that outlives our handler, as across exec, harms nobody. */
#define TIMER_SIGNAL SIGURG

/* With the lock held, in the thread itself. */
void timer_start(struct thread *thread);

/* Without the lock. No tick comes after this, in any thread or forked child. Exec needs no such
 * care, since the kernel then deletes the timers and their pending signals. */
void timer_stop_all(void);

/* What the program believes the signal's action to be, or NULL while we have not taken it over. */
struct sigaction *timer_programs_action(void);
