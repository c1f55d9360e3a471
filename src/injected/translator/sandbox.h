/*
 * The program's seccomp filters, where shared/confinement.h is not enough for translated code. A
 * filter may forbid what translation takes, and then the thread goes on natively. And it may look
 * at the address of a call, which for the kernel is always one of ours.
 */
#pragma once

#include "injected/translator/thread.h"

/* For a call that adds a filter: whether the thread is now native, and has yet to make it. */
bool sandbox_ends_translation(struct thread_state *thread, long number, const long arguments[6]);

long sandbox_add_filter(struct thread_state *thread, long number, const long arguments[6]);

/* Takes on the filters that came through exec. */
void sandbox_start(void);

/* Whether a filter has refused the program's call for its address. Then it has its `result`. */
bool sandbox_refuses(const struct thread_state *thread, long number, const long arguments[6],
		     long *result);

/* Whether a new translator could start. `loads_alike` if the program has the loader that we have.
 */
bool sandbox_allows_start(bool loads_alike);
