/* The translator's own memory. Running out of it ends the program, with a message. */
#pragma once

#include "injected/shared/system.h"

/* The lock of all that translation changes. */
void translation_lock(void);
void translation_unlock(void);

/* Far from the libraries, so that those stay within reach of the code cache. */
void *memory_map(size_t size);
void memory_unmap(void *memory, size_t size);

void memory_start(void);

/* With the lock held. Zeroed, and never freed. */
void *arena_allocate(size_t size);

/* A reference is a pointer into the arena in 28 bits; 0 is NULL. */
extern uint64_t *arena;

static inline uint32_t arena_reference(const void *pointer)
{
	return pointer ? (const uint64_t *)pointer - arena : 0;
}

static inline void *arena_pointer(uint32_t reference)
{
	return reference ? arena + reference : NULL;
}

/* Whether the program's memory can be read there, for pointers that it gives to system calls. */
bool memory_is_readable(uint64_t address, size_t size);
