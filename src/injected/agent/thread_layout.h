/* Where the C libraries keep things around a thread pointer, which differs between processors. */
#pragma once

#include <stddef.h>

#include "injected/agent/places.h"

/* The address of the word in the descriptor that holds the thread's id while it lives; or 0. */
uint64_t thread_find_id(uint64_t thread_pointer, int tid);

/* The `size` bytes of thread-local variables that the loader gives out first. */
struct address_range thread_first_variables(uint64_t thread_pointer, size_t size);
