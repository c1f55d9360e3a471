/* The process's Python interpreter, of which the recorder tells in the shared memory. */
#pragma once

#include "injected/agent/process.h"

/* Both need the lock. The first is due whenever the recorder may have come to know of one. */
void python_adopt(void);
void python_notice_unmapping(struct address_range range);

/* It then frees the states of all threads, and leaves the variables that lead to them. */
static inline bool python_is_ending(void)
{
	uint64_t runtime = process.python.address;
	return !runtime || *(const uint64_t *)(runtime + process.python.layout.runtime_finalizer);
}
