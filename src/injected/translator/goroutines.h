/*
 * The frames of goroutines that are not running. Go copies a stack to another place when it grows
 * or shrinks, also while its goroutine waits, so a stack pointer does not tell whose frames these
 * are. The runtime's own record of the goroutine does: it is in r14, never moves, and is never
 * freed.
 *
 * A goroutine stops only through runtime.mcall or runtime.morestack, and goes on only through the
 * jump at the end of gogo, on any thread. The runtime orders the two, so a record needs no lock.
 * Whether collection is on belongs to the goroutine too, and not to the thread.
 */
#pragma once

#include "injected/translator/thread.h"

void goroutines_start(void);

/* The thread has just entered a function that has FUNCTION_STOPS_GOROUTINE, and opened its frame.
 */
void goroutines_stop(struct thread_state *thread, const struct trace *function);

/* The thread has jumped to `at` from a function that has FUNCTION_RESUMES_GOROUTINE. */
void goroutines_resume(struct thread_state *thread, const struct trace *at);
