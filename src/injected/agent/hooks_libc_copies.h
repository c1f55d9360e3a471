/*
 * Hooks for the allocators of C libraries that the usual hooks do not lead to: the copy in each
 * namespace of dlmopen(), and the program's own where another allocator has replaced it.
 */
#pragma once

#include <stddef.h>

/* The loader's limit. */
#define MAX_NAMESPACES 16
#define LIBC_COPY_FUNCTION_COUNT 12

extern const char *const libc_copy_names[LIBC_COPY_FUNCTION_COUNT];

/* Returns the hook for the name at `index` in a namespace, which calls `function` from now on. */
void *libc_copy_hook(size_t space, size_t index, void *function);
