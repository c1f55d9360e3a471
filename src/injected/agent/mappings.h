/*
 * The program's own anonymous mappings: counted with --mmap, and searched with --leaks. This is
 * what a hook does around the real mmap(), munmap() or mremap(). `frame` is its THIS_FRAME.
 */
#pragma once

#include "injected/agent/next.h"

/* A call that ends what was mapped at `old` and at `start`, where there may be a new mapping. */
struct mapping_change {
	const void *old;
	size_t old_size;
	const void *start;
	size_t size;
	bool is_anonymous; /* if not, it still is when `old` was */
	const uint64_t *frame;
};

void mapping_note(struct mapping_change *change);

static inline void *mapping_made(void *start, size_t size, int flags, const uint64_t *frame)
{
	if (start != MAP_FAILED)
		mapping_note(&(struct mapping_change){ .start = start,
						       .size = size,
						       .is_anonymous = flags & MAP_ANONYMOUS,
						       .frame = frame });
	return start;
}

/* First, since another thread may get the same addresses as soon as they are free. */
static inline void mapping_ending(void *start, size_t size, const uint64_t *frame)
{
	if (!((uint64_t)start % PAGE_SIZE))
		mapping_note(
			&(struct mapping_change){ .start = start, .size = size, .frame = frame });
}

static inline void *mapping_moved(void *start, size_t size, void *old, size_t old_size,
				  const uint64_t *frame)
{
	if (start != MAP_FAILED)
		mapping_note(&(struct mapping_change){ .old = old,
						       .old_size = old_size,
						       .start = start,
						       .size = size,
						       .frame = frame });
	return start;
}
