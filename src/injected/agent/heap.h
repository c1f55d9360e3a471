/*
 * What the hooks of every allocator's entry points do before and after the real call.
 *
 * That call runs on the program's stack, under a frame of a few words, and with nothing claimed or
 * locked. The quick and the slow way of thread.h are called one after the other, so that their
 * frames do not add up.
 */
#pragma once

#include "injected/agent/block_filter.h"
#include "injected/agent/sampling.h"
#include "injected/agent/stack_tags.h"

#define IN_HOOK static inline __attribute__((always_inline))

enum block_flags {
	BLOCK_IS_INITIALIZED = 1 << 0,
	BLOCK_IS_GLIBCS = 1 << 1, /* whichever allocator is behind malloc() */
	/* What is left to do. */
	BLOCK_IS_NOT_ADDED = 1 << 2,
	BLOCK_IS_UNTIMED_PEAK = 1 << 3,
	BLOCK_HAS_COPIES = 1 << 4, /* of its address in our dead frames, which would hide a leak */
};

/* Returns what is left for the slow way, or 0. This also ends the call of the allocator. */
enum block_flags heap_add_quickly(void *block, size_t size, const uint64_t *frame,
				  enum block_flags flags);
void heap_add_slowly(void *block, size_t size, const uint64_t *frame, enum block_flags flags);

/* `block` may be NULL. `frame` is the hook's THIS_FRAME. */
IN_HOOK void heap_add(void *block, size_t size, const uint64_t *frame, enum block_flags flags)
{
	enum block_flags rest = heap_add_quickly(block, size, frame, flags);
	if (unlikely(rest)) {
		if (rest != BLOCK_HAS_COPIES)
			heap_add_slowly(block, size, frame, flags | rest);
		if (process.settings.features & AGENT_LEAKS)
			system_wipe_copies(block);
	}
	KEEP_FRAME();
}

/*
 * Some allocators serve one entry point through another. The flag alone proves nothing, since a
 * signal's handler may be the caller, or may have left the flag behind.
 */
IN_HOOK bool heap_is_called_by_allocator(const uint64_t *frame)
{
	return unlikely(local.is_in_allocator) && (range_holds(places.other_allocator, frame[1]) ||
						   range_holds(places.agent, frame[1]));
}

IN_HOOK void heap_set_in_allocator(bool is_inside)
{
	*(volatile bool *)&local.is_in_allocator = is_inside;
}

/* Returns `block`. Out of line, since a hook would otherwise keep one more register. */
void *heap_end_nested_call(void *block);

/* The body of a hook whose `call` returns a block of `size` bytes that sampling has picked. */
#define HEAP_RECORD(size, flags, call)                                \
	({                                                            \
		void *new_block;                                      \
		if (heap_is_called_by_allocator(THIS_FRAME)) {        \
			new_block = heap_end_nested_call(call);       \
		} else {                                              \
			heap_set_in_allocator(true);                  \
			new_block = call;                             \
			heap_add(new_block, size, THIS_FRAME, flags); \
		}                                                     \
		new_block;                                            \
	})

/* The same for any block. */
#define HEAP_ALLOCATE(size, flags, call) \
	(sampling_skips(size) ? (call) : HEAP_RECORD(size, flags, call))

static inline bool heap_may_know(const void *block)
{
	return process.tracks_every_block || block_filter_may_hold(block);
}

bool heap_knows(const void *block);

/* Accounts for a block that is about to be freed. It may be unknown, or NULL. */
void heap_forget(void *block);

void heap_notice_loaders_free(void *block);

/* The halves of heap_forget(), and the way back from the first. An unknown block gives zeros. */
union agent_block heap_take(void *block);
void heap_release(void *block, union agent_block entry);
void heap_put_back(void *block, union agent_block entry);

/* Lies in the hook's frame. */
struct resize {
	struct stack_tag tag;
	union agent_block entry;
	bool is_picked;
};

/* The old block leaves the table first, since another thread may get its address at once. */
IN_HOOK void heap_begin_resize(struct resize *resize, void *old, size_t size, const uint64_t *frame)
{
	stack_tag_begin_move(&resize->tag, size);
	resize->is_picked = !heap_is_called_by_allocator(frame) && !sampling_skips(size);
	resize->entry = old && heap_may_know(old) ? heap_take(old) : (union agent_block){ 0 };
	heap_set_in_allocator(true);
}

/* `has_failed` means that the old block is still there. */
IN_HOOK void heap_end_resize(struct resize *resize, void *old, void *block, size_t size,
			     bool has_failed, const uint64_t *frame, enum block_flags flags)
{
	heap_set_in_allocator(false);
	if (resize->entry.word && has_failed)
		heap_put_back(old, resize->entry);
	else if (resize->entry.word)
		heap_release(old, resize->entry);
	if (resize->is_picked && !has_failed)
		heap_add(block, size, frame, flags | (old ? BLOCK_IS_INITIALIZED : 0));
	stack_tag_end(&resize->tag);
}

/* The body of a hook in front of a `function` like realloc(). */
#define HEAP_REALLOCATE(old, size, flags, function)                                             \
	({                                                                                      \
		struct resize begun;                                                            \
		heap_begin_resize(&begun, old, size, THIS_FRAME);                               \
		void *new_block = (function)(old, size);                                        \
		heap_end_resize(&begun, old, new_block, size, !new_block && (size), THIS_FRAME, \
				flags);                                                         \
		new_block;                                                                      \
	})
