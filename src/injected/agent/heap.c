#include "injected/agent/small_frames.h"

#include "injected/agent/heap.h"

#include <string.h>

#include "injected/agent/block_table.h"
#include "injected/agent/code_map.h"
#include "injected/agent/large_block.h"

/* With --leaks, smaller blocks are cleared of their last owner's pointers. Larger are mostly fresh.
 */
#define MAX_CLEARED_SIZE (128 << 10)
#define UNUSUALLY(flags, condition) (!((flags)&BLOCK_IS_USUAL) && unlikely(condition))
#define GLIBC_CHUNK_FLAGS 7UL
#define GLIBC_CHUNK_IS_MAPPED 2

/* What a hook hands to thread_run(). */
struct block_call {
	void *block;
	union {
		size_t size;
		union agent_block entry;
	};
	union {
		const uint64_t *frame;
		union agent_block *place;
	};
	enum block_flags flags;
};

static inline struct weight weigh(union agent_block entry, bool is_sampled)
{
	return unlikely(is_sampled) ? sampling_weigh(entry) : (struct weight){ entry.size, 1 };
}

/* Here and below: without `may_add`, fails and changes nothing unless the quick way will do. */
static inline bool release(struct thread *thread, const void *block, union agent_block entry,
			   bool is_sampled, bool may_add)
{
	uint32_t number = ledger_row_for_release(thread, RESOURCE_HEAP, entry.row, may_add);
	if (unlikely(!number) && !may_add)
		return false;
	struct weight weight = weigh(entry, is_sampled);
	struct agent_row *row = ledger_release(thread, RESOURCE_HEAP, number, weight);
	if (row && thread->last_block == (uint64_t)block &&
	    (!is_sampled || thread->skip_after_last_block == sampling_progress()))
		row->temporary_count += weight.count;
	if (unlikely(is_sampled))
		block_filter_change(block, -1);
	return true;
}

static inline bool has_pages_of_interest(union agent_block entry)
{
	return unlikely(entry.size >= MIN_PAGE_SIZE) &&
	       (entry.size >= AGENT_LARGE_BLOCK || process.settings.charge == CHARGE_ZERO_PAGES);
}

static inline unsigned table_for(enum block_flags flags)
{
	if (flags & BLOCK_IS_USUAL)
		return BLOCK_TABLE_DENSE;
	return places.allocator_is_libc && !(flags & BLOCK_IS_FOREIGN) ? BLOCK_TABLE_DENSE
								       : RESOURCE_HEAP;
}

/* Takes a block out of the table while its content is still there. */
static union agent_block take(struct thread *thread, const void *block, union agent_block *place)
{
	union agent_block entry = *place;
	block_table_vacate(place);
	if (has_pages_of_interest(entry))
		large_block_end(thread, block, entry);
	return entry;
}

/* glibc's own function also looks at the next chunk, which is a miss in the cache. */
static inline size_t usable_size(void *block, size_t size, enum block_flags flags)
{
	if (flags & BLOCK_IS_FOREIGN)
		return local.usable_size ? local.usable_size(block) : size;
	if (AGENT_IS_PRELOADED && !(flags & (BLOCK_IS_GLIBCS | BLOCK_IS_USUAL)) &&
	    !places.allocator_is_libc)
		return next.can_tell_usable_size ? next.malloc_usable_size(block) : size;
	/* Where glibc tags memory, the header has another tag, and reading it would fault. */
	if (unlikely(address_of(block) != (uint64_t)block))
		return AGENT_IS_PRELOADED && places.allocator_is_libc
			       ? next.malloc_usable_size(block)
			       : size;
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

/* After stack_memo_find_known(). */
static inline uint32_t find_row_quickly(struct thread *thread, uint32_t node, unsigned size_class)
{
	uint32_t *known = size_class - LEDGER_SMALLEST_CLASS < SHORTCUT_ROWS && thread->memo.rows
				  ? &thread->memo.rows[size_class - LEDGER_SMALLEST_CLASS]
				  : NULL;
	if (likely(known && *known))
		return *known;
	uint32_t row = ledger_row_for_node(thread, node, RESOURCE_HEAP, size_class, false);
	if (known)
		*known = row;
	return row;
}

/* This and the next return what is left to do. */
static inline enum block_flags acquire(struct thread_local_state *own, struct thread *thread,
				       void *block, size_t size, const uint64_t *frame,
				       enum block_flags flags, bool may_add)
{
	if (unlikely(flags & BLOCK_IS_FOREIGN) && !process.has_foreign_blocks)
		process.has_foreign_blocks = true;
	union agent_block *place = may_add ? block_table_place(table_for(flags), (uint64_t)block)
					   : block_table_find(table_for(flags), (uint64_t)block);
	if (unlikely(!place)) {
		if (may_add)
			ledger_count_dropped();
		return BLOCK_IS_NOT_ADDED;
	}
	__builtin_prefetch(place, 1);
	uint32_t node = may_add ? stack_memo_find(thread, frame)
				: stack_memo_find_known(thread, frame, !(flags & BLOCK_IS_USUAL));
	if (unlikely(!node) && !may_add)
		return BLOCK_IS_NOT_ADDED;
	if (unlikely(own->rounded_size) && size == own->rounded_size)
		size = own->size_before_rounding;
	size_t usable = usable_size(block, size, flags);
	int64_t slack = usable > size ? (int64_t)(usable - size) : 0;
	if (UNUSUALLY(flags, process.settings.charge)) {
		size = charge_for(size, size + slack);
		slack = 0;
		if (!size && process.settings.charge == CHARGE_SLACK)
			return 0;
	}
	size = size < BLOCK_MAX_SIZE ? size : BLOCK_MAX_SIZE;
	uint32_t number = may_add ? ledger_row_for_node(thread, node, RESOURCE_HEAP,
							ledger_size_class(size), true)
				  : find_row_quickly(thread, node, ledger_size_class(size));
	if (unlikely(!number))
		return BLOCK_IS_NOT_ADDED;
	union agent_block entry = block_entry((uint64_t)block, number, size);
	/* The block before was freed in a way that we did not see. */
	if (unlikely(place->row)) {
		if (!may_add)
			return BLOCK_IS_NOT_ADDED;
		release(thread, block, take(thread, block, place), process.settings.sample_bytes,
			true);
	}
	if (unlikely(size >= AGENT_LARGE_BLOCK)) {
		if (may_add)
			large_block_begin(block, entry);
		else if (!large_block_begin_quickly(block, entry))
			return BLOCK_IS_NOT_ADDED;
	}
	bool is_sampled = UNUSUALLY(flags, process.settings.sample_bytes);
	if (is_sampled) {
		entry = sampling_pick(thread, entry, heap_bytes_to_skip(flags));
		block_filter_change(block, 1);
	}
	*place = entry;

	struct agent_row *row = ledger_row(entry.row);
	struct weight weight = weigh(entry, is_sampled);
	bool is_untimed_peak = ledger_acquire(thread, RESOURCE_HEAP, row, weight);
	row->slack += slack * weight.count;
	if (row->largest < (int64_t)size)
		row->largest = (int64_t)size;
	thread->last_block = (uint64_t)block;
	if (is_sampled)
		thread->skip_after_last_block = sampling_progress();
	return is_untimed_peak ? BLOCK_IS_UNTIMED_PEAK : 0;
}

/* A thread's first call decides whether, and how far, to skip. */
static inline enum block_flags add(struct thread_local_state *own, struct thread *thread,
				   void *block, size_t size, const uint64_t *frame,
				   enum block_flags flags, bool may_add)
{
	if (unlikely(process_has_lost_recorder())) {
		if (may_add)
			process_stop();
		return BLOCK_IS_NOT_ADDED;
	}
	bool is_skipped = UNUSUALLY(flags, !process.tracks_every_block) &&
			  (sampling_skips_by(heap_bytes_to_skip(flags), size) ||
			   !(process.settings.features & AGENT_HEAP));
	enum block_flags rest =
		is_skipped ? 0 : acquire(own, thread, block, size, frame, flags, may_add);
	if (likely(rest != BLOCK_IS_NOT_ADDED) || may_add)
		own->rounded_size = 0;
	return rest;
}

static inline void clear_if_wanted(void *block, size_t size, enum block_flags flags)
{
	if (unlikely(process.settings.features & AGENT_LEAKS) && !(flags & BLOCK_IS_INITIALIZED) &&
	    size < MAX_CLEARED_SIZE)
		memset(block, 0, size);
}

static inline enum block_flags add_quickly(struct thread_local_state *own, void *block, size_t size,
					   const uint64_t *frame, enum block_flags flags)
{
	if (AGENT_IS_PRELOADED)
		heap_set_in_allocator(false);
	if (unlikely(!block))
		return 0;
	if (!(flags & BLOCK_IS_USUAL))
		clear_if_wanted(block, size, flags);
	thread_claim_word claim;
	struct thread *thread = thread_claim(own, &claim);
	if (unlikely(!thread))
		return BLOCK_IS_NOT_ADDED;
	enum block_flags rest = add(own, thread, block, size, frame, flags, false);
	thread_release(thread);
	return UNUSUALLY(flags, process.settings.features & AGENT_LEAKS) ? rest | BLOCK_HAS_COPIES
									 : rest;
}

__attribute__((flatten)) enum block_flags
heap_add_usual(void *block, size_t size, const uint64_t *frame, struct thread_local_state *hint)
{
	return add_quickly(LOCAL_FROM(hint), block, size, frame, BLOCK_IS_USUAL);
}

__attribute__((flatten)) enum block_flags
heap_add_quickly(void *block, size_t size, const uint64_t *frame, enum block_flags flags)
{
	return add_quickly(&local, block, size, frame, flags & ~BLOCK_IS_USUAL);
}

void *heap_end_nested_call(void *block)
{
	heap_set_in_allocator(false);
	return block;
}

static void add_task(struct thread *thread, void *argument)
{
	const struct block_call *call = argument;
	enum block_flags rest = call->flags;
	if (rest & BLOCK_IS_NOT_ADDED) {
		/* Before the process had joined, it was not known whether to. */
		clear_if_wanted(call->block, call->size, call->flags);
		rest = add(&local, thread, call->block, call->size, call->frame, call->flags, true);
	}
	if (rest & BLOCK_IS_UNTIMED_PEAK)
		ledger_time_peak(RESOURCE_HEAP);
}

void heap_add_slowly(void *block, size_t size, const uint64_t *frame, enum block_flags flags)
{
	thread_run(add_task,
		   &(struct block_call){
			   .block = block, .size = size, .frame = frame, .flags = flags });
}

/* A wrapper's block may be freed past the wrapper, as where the compiler has inlined that. */
static inline unsigned table_holding(const void *block, enum block_flags flags)
{
	if (likely(!process.has_foreign_blocks))
		return table_for(flags);
	const union agent_block *place = block_table_find(table_for(flags), (uint64_t)block);
	return block_table_get(place).word ? table_for(flags) : RESOURCE_HEAP;
}

bool heap_knows(const void *block)
{
	const union agent_block *entry = block_table_find(table_holding(block, 0), (uint64_t)block);
	return block_table_get(entry).word;
}

static inline bool release_quickly(const struct thread_local_state *own, const void *block,
				   union agent_block entry, bool is_sampled)
{
	thread_claim_word claim;
	struct thread *thread = thread_claim(own, &claim);
	if (unlikely(!thread))
		return false;
	bool is_done = release(thread, block, entry, is_sampled, false);
	thread_release(thread);
	return is_done;
}

static void release_task(struct thread *thread, void *argument)
{
	const struct block_call *call = argument;
	release(thread, call->block, call->entry, process.settings.sample_bytes, true);
}

static void take_task(struct thread *thread, void *argument)
{
	struct block_call *call = argument;
	call->entry = take(thread, call->block, call->place);
}

static void forget_task(struct thread *thread, void *argument)
{
	take_task(thread, argument);
	release_task(thread, argument);
}

static __attribute__((noinline)) void forget_slowly(void *block, union agent_block *place)
{
	thread_run(forget_task, &(struct block_call){ .block = block, .place = place });
}

/* Other words stay, for the sake of a program that reads a block after freeing it. */
static inline void wipe_pointers(uint64_t *words, size_t size)
{
	for (size_t i = 0; size < MAX_CLEARED_SIZE && i < size / sizeof(*words); i++) {
		if (!(address_of((const void *)words[i]) >> SYSTEM_ADDRESS_BITS) &&
		    block_table_find(RESOURCE_HEAP, words[i]))
			words[i] = 0;
	}
}

/* The usual case makes no call, and so needs no frame. */
static inline void forget(const struct thread_local_state *own, void *block, enum block_flags flags)
{
	/* The allocator's miss in the cache can overlap with ours. */
	__builtin_prefetch((const size_t *)block - 1);
	union agent_block *place = block_table_find(table_for(flags), (uint64_t)block);
	union agent_block entry = { likely(place) ? place->word : 0 };
	if (unlikely(!entry.row)) {
		if (!(flags & BLOCK_IS_FOREIGN) && unlikely(process.has_foreign_blocks))
			heap_forget_foreign(block);
		return;
	}
	/* The recorder can tell which of glibc's chunks are free. */
	if (unlikely(process.wipes_freed_blocks) && table_for(flags) != BLOCK_TABLE_DENSE)
		wipe_pointers(block, entry.size);
	if (has_pages_of_interest(entry) && !large_block_end_quickly(block)) {
		forget_slowly(block, place);
		return;
	}
	block_table_vacate(place);
	if (UNUSUALLY(flags, !process.tracks_every_block) ||
	    unlikely(!release_quickly(own, block, entry, false)))
		heap_release(block, entry);
}

static __attribute__((flatten, noinline)) void forget_unusual(void *block)
{
	forget(&local, block, 0);
}

__attribute__((flatten)) void heap_forget_with(void *block, struct thread_local_state *hint)
{
	if (likely(process.is_usual))
		forget(LOCAL_FROM(hint), block, BLOCK_IS_USUAL);
	else
		forget_unusual(block);
}

__attribute__((flatten, noinline)) void heap_forget_foreign(void *block)
{
	forget(&local, block, BLOCK_IS_FOREIGN);
}

static void notice_task(struct thread *thread, void *block)
{
	process_lock();
	code_map_notice_free(block);
	process_unlock();
}

void heap_notice_loaders_free(void *block)
{
	if (block_filter_may_hold(block))
		thread_run(notice_task, block);
}

struct taken_block heap_take(void *block, enum block_flags flags)
{
	unsigned table = table_holding(block, flags);
	union agent_block *place = block_table_find(table, (uint64_t)block);
	struct block_call call = { .block = block,
				   .entry = block_table_get(place),
				   .place = place };
	if (has_pages_of_interest(call.entry) && !large_block_end_quickly(block))
		thread_run(take_task, &call);
	else if (call.entry.word)
		block_table_vacate(place);
	return (struct taken_block){ .entry = call.entry, .table = table };
}

static void begin_large_task(struct thread *thread, void *argument)
{
	const struct block_call *call = argument;
	large_block_begin(call->block, call->entry);
}

void heap_put_back(void *block, struct taken_block taken)
{
	union agent_block entry = taken.entry;
	*block_table_find(taken.table, (uint64_t)block) = entry;
	if (entry.size >= AGENT_LARGE_BLOCK)
		thread_run(begin_large_task,
			   &(struct block_call){ .block = block, .entry = entry });
}

__attribute__((flatten, noinline)) void heap_release(void *block, union agent_block entry)
{
	if (unlikely(!release_quickly(&local, block, entry, process.settings.sample_bytes)))
		thread_run(release_task, &(struct block_call){ .block = block, .entry = entry });
}
