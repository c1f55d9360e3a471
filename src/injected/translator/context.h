/*
 * With --stacks, the tree of calling contexts, each with a counter for its self cost. A context is
 * a function and the chain of call sites that led to it. Threads share the tree, which only grows,
 * and each has its own counters. Every frame names its context, and whenever the top frame changes,
 * what the thread's total has gained since the last change goes to the context that it leaves.
 * Stubs cannot do that, so every call goes through the dispatcher.
 *
 * A recursive call goes back to the context in which its function already runs, so no path from a
 * root has a function twice. Past a limit on the tree's size, a new call starts a root that is
 * marked as truncated: its cost is kept, and its callers are lost.
 */
#pragma once

#include "injected/translator/thread.h"

void contexts_start(void);

/* These take the lock if need be, and return a reference. */
uint32_t context_of_root(const struct trace *at);
uint32_t context_of_call(uint32_t caller, const struct exit *exit, const struct trace *target);

/* Charges the thread's cost so far, and what follows goes to `context`, which may be 0. */
void context_switch(struct thread_state *thread, uint32_t context);
