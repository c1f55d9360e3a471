/*
 * What the hooks of every allocator's entry points do before and after the real call.
 *
 * That call runs on the program's stack, under a frame of a few words, and with nothing claimed or
 * locked. The quick and the slow way of thread.h are called one after the other, so that their
 * frames do not add up.
 */
#pragma once

#include "injected/agent/block_filter.h"
#include "injected/agent/host.h"
#include "injected/agent/outer_call.h"
#include "injected/agent/redirect.h"
#include "injected/agent/sampling.h"
#include "injected/agent/stack_tags.h"

#define IN_HOOK static inline __attribute__((always_inline))

enum block_flags {
	BLOCK_IS_INITIALIZED = 1 << 0,
	BLOCK_IS_GLIBCS = 1 << 1, /* whichever allocator is behind malloc() */
	/* Of another allocator, which may carve it out of a block of glibc's. */
	BLOCK_IS_FOREIGN = 1 << 2,
	/* Known when compiling: glibc's, with `process.is_usual`, so that other cases cost no
	 * check. */
	BLOCK_IS_USUAL = 1 << 6,
	/* What is left to do. */
	BLOCK_IS_NOT_ADDED = 1 << 3,
	BLOCK_IS_UNTIMED_PEAK = 1 << 4,
	BLOCK_HAS_COPIES = 1 << 5, /* of its address in our dead frames, which would hide a leak */
};

/* Whether the hook is not one of those in front of the allocator that is behind malloc(). */
IN_HOOK bool heap_is_direct(enum block_flags flags)
{
	return flags & (BLOCK_IS_GLIBCS | BLOCK_IS_FOREIGN);
}

IN_HOOK uint64_t *heap_bytes_to_skip(enum block_flags flags)
{
	return heap_is_direct(flags) ? &local.direct_bytes_to_skip : &local.bytes_to_skip;
}

/* Returns what is left for the slow way, or 0. This also ends the call of the allocator. */
enum block_flags heap_add_quickly(void *block, size_t size, const uint64_t *frame,
				  enum block_flags flags);
enum block_flags heap_add_usual(void *block, size_t size, const uint64_t *frame,
				struct thread_local_state *hint);
void heap_add_slowly(void *block, size_t size, const uint64_t *frame, enum block_flags flags);

/* `block` may be NULL. `frame` is the hook's THIS_FRAME. */
IN_HOOK void heap_add(void *block, size_t size, const uint64_t *frame, enum block_flags flags)
{
	enum block_flags rest = likely(process.is_usual) && !(flags & BLOCK_IS_FOREIGN)
					? heap_add_usual(block, size, frame, LOCAL_HINT)
					: heap_add_quickly(block, size, frame, flags);
	if (unlikely(rest)) {
		if (rest != BLOCK_HAS_COPIES)
			heap_add_slowly(block, size, frame, flags | rest);
		if (process.settings.features & AGENT_LEAKS)
			system_wipe_copies(block);
	}
	KEEP_FRAME();
}

/* For every calloc(), whose `caller` may be the loader. */
IN_HOOK void heap_notice_calloc(size_t *size, size_t each, uint64_t caller)
{
	if (AGENT_IS_PRELOADED && unlikely(each <= LOADER_VERSION_SIZE) &&
	    range_holds(next_places()->loader, caller))
		host_notice_calloc(size, each);
}

/*
 * Some allocators serve one entry point through another. The flag alone proves nothing, since a
 * signal's handler may be the caller, or may have left the flag behind.
 */
IN_HOOK bool heap_is_counted_elsewhere(const uint64_t *frame, enum block_flags flags)
{
	return (!heap_is_direct(flags) && unlikely(places.allocator_is_patched)) ||
	       outer_call_encloses(frame) ||
	       (unlikely(local.is_in_allocator) && (range_holds(places.other_allocator, frame[1]) ||
						    range_holds(places.agent, frame[1])));
}

IN_HOOK void heap_set_in_allocator(bool is_inside)
{
	*(volatile bool *)&local.is_in_allocator = is_inside;
}

/* An operator new is about to ask the allocator for a multiple of `unit`. */
static inline void heap_expect_rounding(size_t size, size_t unit)
{
	local.size_before_rounding = size;
	local.rounded_size = ((size ?: 1) + unit - 1) & -unit;
}

/* Returns `block`. Out of line, since a hook would otherwise keep one more register. */
void *heap_end_nested_call(void *block);

/* The body of a hook whose `call` returns a block of `size` bytes that sampling has picked. */
#define HEAP_RECORD(size, flags, call)                                \
	({                                                            \
		void *new_block;                                      \
		if (heap_is_counted_elsewhere(THIS_FRAME, flags)) {   \
			new_block = heap_end_nested_call(call);       \
		} else {                                              \
			heap_set_in_allocator(true);                  \
			new_block = call;                             \
			heap_add(new_block, size, THIS_FRAME, flags); \
		}                                                     \
		new_block;                                            \
	})

/* The same for any block. */
#define HEAP_ALLOCATE(size, flags, call)                             \
	(sampling_skips_by(heap_bytes_to_skip(flags), size) ? (call) \
							    : HEAP_RECORD(size, flags, call))

static inline bool heap_may_know(const void *block)
{
	return process.tracks_every_block || block_filter_may_hold(block);
}

bool heap_knows(const void *block);

void heap_forget_with(void *block, struct thread_local_state *hint);

/* Accounts for a block that is about to be freed. It may be unknown, or NULL. */
IN_HOOK void heap_forget(void *block)
{
	heap_forget_with(block, LOCAL_HINT);
}

void heap_forget_foreign(void *block);

void heap_notice_loaders_free(void *block);

struct taken_block {
	union agent_block entry; /* zeros for an unknown block */
	unsigned table;
};

/* Lies in the hook's frame. */
struct resize {
	struct stack_tag tag;
	struct taken_block old;
	bool is_picked;
};

/* The halves of heap_forget(), and the way back from the first. */
struct taken_block heap_take(void *block, enum block_flags flags);
void heap_release(void *block, union agent_block entry);
void heap_put_back(void *block, struct taken_block taken);

/* `has_failed` means that the old block is still there. */
IN_HOOK void heap_settle_resize(struct taken_block taken, void *old, bool has_failed)
{
	if (taken.entry.word && has_failed)
		heap_put_back(old, taken);
	else if (taken.entry.word)
		heap_release(old, taken.entry);
}

/* The old block leaves the table first, since another thread may get its address at once. */
IN_HOOK void heap_begin_resize(struct resize *resize, void *old, size_t size, const uint64_t *frame,
			       enum block_flags flags)
{
	stack_tag_begin_move(&resize->tag, size);
	resize->is_picked = !heap_is_counted_elsewhere(frame, flags) &&
			    !sampling_skips_by(heap_bytes_to_skip(flags), size);
	resize->old = old && heap_may_know(old) ? heap_take(old, 0) : (struct taken_block){ 0 };
	heap_set_in_allocator(true);
}

IN_HOOK void heap_end_resize(struct resize *resize, void *old, void *block, size_t size,
			     bool has_failed, const uint64_t *frame, enum block_flags flags)
{
	heap_set_in_allocator(false);
	heap_settle_resize(resize->old, old, has_failed);
	if (resize->is_picked && !has_failed)
		heap_add(block, size, frame, flags | (old ? BLOCK_IS_INITIALIZED : 0));
	stack_tag_end(&resize->tag);
}

/* The body of a hook in front of a `function` like realloc(). */
#define HEAP_REALLOCATE(old, size, flags, function)                                             \
	({                                                                                      \
		struct resize begun;                                                            \
		heap_begin_resize(&begun, old, size, THIS_FRAME, flags);                        \
		void *new_block = (function)(old, size);                                        \
		heap_end_resize(&begun, old, new_block, size, !new_block && (size), THIS_FRAME, \
				flags);                                                         \
		new_block;                                                                      \
	})
