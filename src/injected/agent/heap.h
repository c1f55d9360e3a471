/* What the hooks of every allocator's entry points do before and after the real call. */
#pragma once

#include "injected/agent/block_filter.h"
#include "injected/agent/sampling.h"

/* NULL if the allocation is not to be recorded. Otherwise heap_end_allocation() must follow. */
struct thread *heap_begin_allocation(size_t size);

/* `block` may be NULL. `frame` is the hook's THIS_FRAME. */
void heap_end_allocation(struct thread *thread, void *block, size_t size, bool is_initialized,
			 const uint64_t *frame);

/* The body of a hook whose `call` returns a block of `size` bytes. */
#define HEAP_ALLOCATE(size, is_initialized, call)                                              \
	({                                                                                     \
		struct thread *recording_thread =                                              \
			sampling_skips(size) ? NULL : heap_begin_allocation(size);             \
		void *new_block = call;                                                        \
		if (recording_thread)                                                          \
			heap_end_allocation(recording_thread, new_block, size, is_initialized, \
					    THIS_FRAME);                                       \
		new_block;                                                                     \
	})

/* malloc() and free(), for a block that is to be looked at. */
void *heap_malloc(size_t size, const uint64_t *frame);
void heap_free(void *block, uint64_t caller);

static inline bool heap_may_know(const void *block)
{
	return process.tracks_every_block || block_filter_may_hold(block);
}

bool heap_knows(const void *block);

/* Accounts for a block that some other entry point is about to free. */
void heap_forget(void *block);

struct resize {
	struct thread *thread;
	void *old;
	union agent_block entry;
	bool is_picked;
};

/* The old block leaves the table first, since another thread may get its address at once. */
struct resize heap_begin_resize(void *old, size_t size);

/* `has_failed` means that the old block is still there. */
void heap_end_resize(const struct resize *resize, void *block, size_t size, bool has_failed,
		     const uint64_t *frame);
