/*
 * The quick way to a stack with Python frames. Its native frames have a node of their own, and that
 * and a hash of the Python frames lead to the node of the merged stack. The hash has the addresses
 * of code objects, each with a stamp that changes when one is freed, so no code object is read.
 *
 * A second hash has the sites of the frames instead. It takes a lookup for each frame, but still
 * holds when equal code has been loaded again at another address. Only this one is stored for a new
 * stack, since many are seen just once. The first is added when the stack comes back.
 */
#pragma once

#include "injected/python/layout.h"

struct thread;

/* `node` is that of the native frames. 0 if the stack is new. */
uint32_t python_memo_find(uint32_t node);

/* The same for a task of thread_run(), whose memo has just these frames. It never fails. */
uint32_t python_memo_add(struct thread *thread, uint32_t node);

/* The memo also has the sites of frames. 0 if it lacks this one. */
uint32_t python_memo_find_site(const struct python_link *link);
void python_memo_add_site(const struct python_link *link, uint32_t site);
