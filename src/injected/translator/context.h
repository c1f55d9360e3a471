/*
 * With --stacks, the tree of calling contexts, each with a counter for its self cost. A recursive
 * call goes back to the context in which its function already runs.
 */
#pragma once

#include "injected/translator/thread.h"

void contexts_start(void);

/* These take the lock if need be, and return a reference. */
uint32_t context_of_root(const struct trace *at);
uint32_t context_of_call(uint32_t caller, const struct exit *exit, const struct trace *target);

/* Charges the thread's cost so far, and what follows goes to `context`, which may be 0. */
void context_switch(struct thread_state *thread, uint32_t context);
