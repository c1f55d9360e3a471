/* Learns of the program's seccomp filters, and stops what they would forbid. */
#pragma once

#include <stdbool.h>

/* Returns whether the call adds a filter, and has then made it. A failure is a negative errno. */
bool filter_watch_add(long number, const long arguments[6], long *result);

/* With the lock held. Asks whether the thread has a filter that was installed past our hooks. */
void filter_watch_look_for_unseen(int tid);
