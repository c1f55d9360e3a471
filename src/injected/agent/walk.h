/* Walks with all registers and checks every read: for signals, coroutines and odd frames. */
#pragma once

#include <stddef.h>

#include "unwind/architecture.h"

struct site_list {
	uint32_t *sites;
	size_t capacity;
};

struct thread;

/* Each returns the stack's node. */
uint32_t walk_from_here(struct thread *thread);
uint32_t walk_from_signal(struct thread *thread, const void *context);

/* The registers of the innermost function that is neither ours nor the C library's. */
struct registers walk_to_program(struct thread *thread);
