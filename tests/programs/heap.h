/* Allocations that no compiler may remove or move to another function. Build with -fno-builtin. */
#pragma once

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "modes.h"

#define KIB 1024L
#define MIB (1024 * KIB)

#define TIMES(count) for (long repeat = 0; repeat < (count); repeat++)

#define CHECK(condition)                                             \
	do {                                                         \
		if (!(condition)) {                                  \
			fprintf(stderr, "failed: %s\n", #condition); \
			_exit(99);                                   \
		}                                                    \
	} while (0)

static INLINED void *used(void *block)
{
	__asm__ volatile("" : "+r"(block) : : "memory");
	return block;
}

/* Defines a function that allocates, for a test to find by name. */
#define ALLOCATOR(name)                      \
	static FRAME void *name(size_t size) \
	{                                    \
		return used(malloc(size));   \
	}

static INLINED void in_threads(int count, void *(*body)(void *))
{
	pthread_t threads[count];
	for (long i = 0; i < count; i++)
		CHECK(!pthread_create(&threads[i], NULL, body, (void *)i));
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}
