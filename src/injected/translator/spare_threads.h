/*
 * To ask the recorder for an area and to give it back costs many times what a short thread does. So
 * a thread that ends puts its counts in the log, and leaves its area and stacks to the next.
 */
#pragma once

#include "injected/translator/thread.h"

/* For a new program and a forked child. */
void spare_threads_start(void);

/* Returns whether the counts are in the log, and then switch_exit_to_spare() must follow. */
bool spare_threads_keep(struct thread_state *thread, const char name[THREAD_NAME_SIZE]);

/* A thread that has exited, with its `area` all zeros and its `number` still valid; or NULL. */
struct thread_state *spare_threads_take(void);

/* In the new thread that has such an area. */
void spare_threads_announce(const struct thread_state *thread);

/* Takes back one that did not come to run. */
void spare_threads_put_back(struct thread_state *thread);
