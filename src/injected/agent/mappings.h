/*
 * The program's own anonymous mappings. They are always followed, since only the recorder can tell
 * later that they hide an allocator. This is what a hook does around the real mmap(), munmap(),
 * mremap() or brk(). `frame` is its THIS_FRAME, or NULL if the caller is unknown.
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
	bool is_fresh;	   /* anonymous, and in the place of nothing */
	const uint64_t *frame;
};

void mapping_note(struct mapping_change *change);

static inline void *mapping_made(void *start, size_t size, int flags, const uint64_t *frame)
{
	if (start != MAP_FAILED && flags & (MAP_ANONYMOUS | MAP_FIXED))
		mapping_note(&(struct mapping_change){ .start = start,
						       .size = size,
						       .is_anonymous = flags & MAP_ANONYMOUS,
						       .is_fresh = !(flags & MAP_FIXED),
						       .frame = frame });
	return start;
}

/* First, since another thread may get the same addresses as soon as they are free. */
static inline void mapping_ending(void *start, size_t size, const uint64_t *frame)
{
	if (!page_offset((uint64_t)start))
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

/* After the end of the heap that brk() grows has moved. Only whole pages count. */
static inline void mapping_break_moved(const void *old_end, const void *new_end,
				       const uint64_t *frame)
{
	uint64_t from = page_end((uint64_t)old_end);
	uint64_t to = page_end((uint64_t)new_end);
	if (to > from)
		mapping_made((void *)from, to - from, MAP_ANONYMOUS, frame);
	else if (to < from)
		mapping_ending((void *)to, from - to, frame);
}
