/*
 * The tree of calling contexts, each with a counter for its self cost. A context is a function and
 * the chain of call sites that led to it, and is known by the place of its counter. Threads share
 * the tree, which only grows, and each has its own counters. Every frame names its context, and
 * whenever the top frame changes, what the thread's total has gained since the last change goes to
 * the context that it leaves.
 *
 * Translated code walks the tree itself. A context's node lies at twice its place in the tree's
 * memory, and has a small hash table from the sites of its calls to their contexts. A site is one
 * call instruction with one callee, whichever traces hold it. Only a call that is not in the table
 * comes to the dispatcher, which adds it under the translation lock. Readers take no lock: a slot
 * is filled by one store, a table always has an empty slot, and one that is outgrown is never used
 * for anything else. A new table is published before its mask, and readers load the mask first. So
 * the worst that a race brings is a miss.
 *
 * A recursive call goes back to the context in which its function already runs, so no path from a
 * root has a function twice. Once the tree has used up its budget, a call that is not in it gets
 * its site's fallback: a context that stands for the arc alone, below a root that is marked as
 * truncated.
 */
#pragma once

#include "injected/translator/frames.h"

/* Takes the costs of code that is in no known place. Nobody reads them. */
#define NO_CONTEXT offsetof(struct area, unused_arc)

void contexts_start(void);
void *contexts_memory(void);

/* With the lock held. */
uint32_t context_site(const struct exit *exit, const struct trace *target);

/* These take the lock if need be. `may_recur` says that the thread is in the callee already. */
uint32_t context_of_root(const struct trace *at);
uint32_t context_of_call(uint32_t caller, const struct call *call, bool may_recur);

/* Charges the thread's cost so far, and what follows goes to `context`. */
void context_switch(struct thread_state *thread, uint32_t context);
