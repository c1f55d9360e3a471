/* What depends on the processor, or only the instructions tell. Addresses are the file's own. */
#pragma once

#include "injected/python/layout.h"
#include "symbols/image_file.h"

#define PYTHON_FREE_OFFSET 32

/* Where glibc, musl, and musl before 1.2 keep the kernel's id in a thread's descriptor. */
extern const uint16_t python_tid_offsets[3];

/* Where the compiler has put a function's rare paths; empty if it has none. */
struct python_range python_find_cold_part(const struct image_file *file,
					  struct python_range function);

/*
 * The PyMemAllocatorEx that a function like PyMem_Free() calls through, or 0. It lies in _PyRuntime
 * if `runtime` is not 0. The function reads two fields: the first, which is the call's first
 * argument, and what it calls.
 */
uint64_t python_find_allocator(const struct image_file *file, struct python_range function,
			       uint64_t runtime);

/* The allocators come early in _PyRuntime, but after more than a frame's locals would. */
static inline bool python_may_be_allocator(uint64_t variable, uint64_t runtime)
{
	return !runtime || (variable >= runtime + 64 && variable < runtime + 4096);
}
