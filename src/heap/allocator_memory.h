/*
 * What allocators keep for themselves: their tables and their free memory. Both are full of
 * pointers that would hide leaks. They are recognised by their structure, since the allocator may
 * be linked into a stripped program. What is not recognised stays a root, which makes no false
 * leak.
 */
#pragma once

#include "heap/loaded_images.h"

/* Each adds holes, after thread_roots_add(). The second returns whether jemalloc is there. */
void allocator_memory_add_glibc(struct search_space *space, const struct loaded_images *images,
				bool wants_free_memory);
bool allocator_memory_add_jemalloc(struct search_space *space);
