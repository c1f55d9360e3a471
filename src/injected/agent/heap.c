#include "injected/agent/heap.h"

#include <string.h>

#include "injected/agent/block_table.h"
#include "injected/agent/code_map.h"
#include "injected/agent/large_block.h"

/* With --leaks, smaller blocks are cleared of their last owner's pointers. Larger are mostly fresh.
 */
#define MAX_CLEARED_SIZE (128 << 10)
#define GLIBC_CHUNK_FLAGS 7UL
#define GLIBC_CHUNK_IS_MAPPED 2

static inline void set_in_allocator(bool is_inside)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	local.is_in_allocator = is_inside;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline struct weight weigh(union agent_block entry)
{
	return likely(process.tracks_every_block) || !process.settings.sample_bytes
		       ? (struct weight){ entry.size, 1 }
		       : sampling_weigh(entry);
}

static inline void release(struct thread *thread, const void *block, union agent_block entry)
{
	struct weight weight = weigh(entry);
	struct agent_row *row = ledger_release(thread, RESOURCE_HEAP, entry.row, weight);
	if (row && thread->last_block == (uint64_t)block &&
	    thread->skip_after_last_block == local.bytes_to_skip)
		row->temporary_count += weight.count;
	if (unlikely(process.settings.sample_bytes))
		block_filter_change(block, -1);
}

/* Takes a block out of the table while its content is still there. */
static inline union agent_block take(struct thread *thread, const void *block)
{
	union agent_block entry = block_table_take(RESOURCE_HEAP, (uint64_t)block);
	if (unlikely(entry.size >= PAGE_SIZE))
		large_block_end(thread, block, entry);
	return entry;
}

/* glibc's own function also looks at the next chunk, which is a miss in the cache. */
static inline size_t usable_size(void *block, size_t size)
{
	if (!next.allocator_is_libc)
		return next.can_tell_usable_size ? next.malloc_usable_size(block) : size;
	size_t header = *(const volatile size_t *)((uintptr_t)block - sizeof(size_t));
	return (header & ~GLIBC_CHUNK_FLAGS) -
	       (header & GLIBC_CHUNK_IS_MAPPED ? 2 : 1) * sizeof(size_t);
}

static size_t charge_for(size_t size, size_t usable)
{
	if (process.settings.charge == CHARGE_USABLE)
		return usable;
	return process.settings.charge == CHARGE_SLACK ? usable - size : size;
}

static inline void acquire(struct thread *thread, void *block, size_t size, const uint64_t *frame)
{
	union agent_block *place = block_table_place(RESOURCE_HEAP, (uint64_t)block);
	if (unlikely(!place)) {
		ledger_count_dropped();
		return;
	}
	__builtin_prefetch(place, 1);
	size_t usable = usable_size(block, size);
	int64_t slack = usable > size ? (int64_t)(usable - size) : 0;
	if (unlikely(process.settings.charge)) {
		size = charge_for(size, size + slack);
		slack = 0;
		if (!size && process.settings.charge == CHARGE_SLACK)
			return;
	}
	uint32_t node = stack_memo_find(thread, frame);
	size = size < BLOCK_MAX_SIZE ? size : BLOCK_MAX_SIZE;
	uint32_t number = ledger_find_row(
		thread, (struct row_key){ node, ROW_OWN, RESOURCE_HEAP, ledger_size_class(size) });
	if (unlikely(!number))
		return;
	union agent_block entry = block_entry((uint64_t)block, number, size);
	/* The block before was freed in a way that we did not see. */
	if (unlikely(place->word))
		release(thread, block, take(thread, block));
	if (unlikely(process.settings.sample_bytes)) {
		entry = sampling_pick(thread, entry);
		block_filter_change(block, 1);
	}
	if (unlikely(entry.size >= AGENT_LARGE_BLOCK))
		large_block_begin(block, entry);
	*place = entry;

	struct agent_row *row = ledger_row(entry.row);
	struct weight weight = weigh(entry);
	ledger_acquire(thread, RESOURCE_HEAP, row, weight);
	row->slack += slack * weight.count;
	if (row->largest < (int64_t)size)
		row->largest = (int64_t)size;
	thread->last_block = (uint64_t)block;
	thread->skip_after_last_block = local.bytes_to_skip;
}

/* Entering for the first time decides whether, and how far, to skip. */
static inline struct thread *begin_allocation(size_t size)
{
	struct thread *thread = thread_enter();
	if (unlikely(!thread))
		return NULL;
	if (unlikely(process.shared->is_stopped))
		process_stop();
	if (unlikely(!process.tracks_every_block) &&
	    (sampling_skips(size) || !(process.settings.features & AGENT_HEAP))) {
		thread_leave();
		return NULL;
	}
	set_in_allocator(true);
	return thread;
}

static inline void end_allocation(struct thread *thread, void *block, size_t size,
				  bool is_initialized, const uint64_t *frame)
{
	set_in_allocator(false);
	if (unlikely(process.settings.features & AGENT_LEAKS) && block && !is_initialized &&
	    size < MAX_CLEARED_SIZE)
		memset(block, 0, size);
	if (unlikely(local.rounded_size)) {
		size = size == local.rounded_size ? local.size_before_rounding : size;
		local.rounded_size = 0;
	}
	if (likely(block))
		acquire(thread, block, size, frame);
	thread_leave();
}

struct thread *heap_begin_allocation(size_t size)
{
	return begin_allocation(size);
}

void heap_end_allocation(struct thread *thread, void *block, size_t size, bool is_initialized,
			 const uint64_t *frame)
{
	end_allocation(thread, block, size, is_initialized, frame);
}

__attribute__((flatten)) void *heap_malloc(size_t size, const uint64_t *frame)
{
	struct thread *thread = begin_allocation(size);
	void *block = next.malloc(size);
	if (likely(thread))
		end_allocation(thread, block, size, false, frame);
	return block;
}

static inline void forget(struct thread *thread, void *block)
{
	union agent_block entry = take(thread, block);
	if (likely(entry.word))
		release(thread, block, entry);
}

bool heap_knows(const void *block)
{
	const union agent_block *entry = block_table_find(RESOURCE_HEAP, (uint64_t)block);
	return entry && entry->word;
}

void heap_forget(void *block)
{
	struct thread *thread = block && heap_may_know(block) ? thread_enter() : NULL;
	if (thread) {
		forget(thread, block);
		thread_leave();
	}
}

__attribute__((flatten)) void heap_free(void *block, uint64_t caller)
{
	struct thread *thread = block ? thread_enter() : NULL;
	if (unlikely(!thread)) {
		next.free(block);
		return;
	}
	/* The allocator's miss in the cache can overlap with ours. */
	__builtin_prefetch((const size_t *)block - 1);
	forget(thread, block);
	if (unlikely(range_holds(next.loader, caller))) {
		process_lock();
		code_map_notice_free(block);
		process_unlock();
	}
	set_in_allocator(true);
	next.free(block);
	set_in_allocator(false);
	thread_leave();
}

struct resize heap_begin_resize(void *old, size_t size)
{
	struct resize resize = { .old = old };
	resize.thread = sampling_skips(size) ? NULL : begin_allocation(size);
	resize.is_picked = resize.thread;
	if (!resize.thread && old && heap_may_know(old))
		resize.thread = thread_enter();
	if (resize.thread && old)
		resize.entry = take(resize.thread, old);
	if (resize.thread)
		set_in_allocator(true);
	return resize;
}

void heap_end_resize(const struct resize *resize, void *block, size_t size, bool has_failed,
		     const uint64_t *frame)
{
	if (!resize->thread)
		return;
	set_in_allocator(false);
	if (resize->entry.word && has_failed) {
		*block_table_find(RESOURCE_HEAP, (uint64_t)resize->old) = resize->entry;
		if (resize->entry.size >= AGENT_LARGE_BLOCK)
			large_block_begin(resize->old, resize->entry);
	} else if (resize->entry.word) {
		release(resize->thread, resize->old, resize->entry);
	}
	end_allocation(resize->thread, resize->is_picked && !has_failed ? block : NULL, size,
		       resize->old, frame);
}
