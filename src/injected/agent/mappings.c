#include "injected/agent/mappings.h"

#include "injected/agent/heap.h"
#include "injected/agent/spans.h"

#define MAX_SMALL_SIZE (64 << 10)
#define SMALL_ONES_FOLLOWED 1024
#define SKIPPED_BITS 4

/* Each is 0, or the start of a small mapping that is not followed plus its number of pages. */
static uint64_t skipped[1 << SKIPPED_BITS];
static uint32_t small_count;

/* Returns whether any of the addresses were in a known mapping. */
static bool release(struct thread *thread, const void *start, size_t size)
{
	for (bool has_found = false;; has_found = true) {
		struct agent_span cut;
		int pieces_left;
		process_lock();
		bool is_cut = spans_cut(&process.shared->mappings, address_of(start),
					page_end(address_of(start) + size), &cut, &pieces_left);
		process_unlock();
		if (!is_cut)
			return has_found;
		ledger_release(thread, RESOURCE_MMAP,
			       ledger_row_for_release(thread, RESOURCE_MMAP, cut.row, true),
			       (struct weight){ (int64_t)(cut.end - cut.start), 1 - pieces_left });
	}
}

static void acquire(struct thread *thread, const void *start, size_t size, const uint64_t *frame)
{
	uint32_t node = frame ? stack_memo_find(thread, frame) : walk_from_hook(thread);
	struct agent_span span = { (uint64_t)start, (uint64_t)start + page_end(size),
				   .row = ledger_row_for_node(thread, node, RESOURCE_MMAP, 0,
							      true) };
	if (!span.row)
		return;
	process_lock();
	bool is_listed = spans_add(&process.shared->mappings, span);
	process_unlock();
	if (!is_listed && process.settings.features & (AGENT_MMAP | AGENT_LEAKS))
		ledger_count_dropped();
	if (is_listed && ledger_acquire(thread, RESOURCE_MMAP, ledger_row(span.row),
					(struct weight){ (int64_t)page_end(size), 1 }))
		ledger_time_peak(RESOURCE_MMAP);
}

static void apply(struct thread *thread, void *argument)
{
	const struct mapping_change *change = argument;
	bool was_known = change->old_size && release(thread, change->old, change->old_size);
	release(thread, change->start, change->size);
	if (was_known || change->is_anonymous)
		acquire(thread, change->start, change->size, change->frame);
}

static bool is_called_by_allocator(const uint64_t *frame)
{
	if (outer_call_encloses(frame ?: THIS_FRAME))
		return true;
	if (!frame)
		return false;
	return range_holds(next_places()->allocator, frame[1]) ||
	       (local.is_in_allocator && range_holds(places.other_allocator, frame[1]));
}

static bool swap_skipped(const void *start, size_t size, bool is_new)
{
	uint64_t word = (uint64_t)start + page_end(size) / PAGE_SIZE;
	uint64_t *slot =
		&skipped[(uint64_t)start * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SKIPPED_BITS)];
	return size && size <= MAX_SMALL_SIZE &&
	       (is_new ? *slot == word || __sync_bool_compare_and_swap(slot, 0, word)
		       : *slot == word && __sync_bool_compare_and_swap(slot, word, 0));
}

/*
 * Following a mapping takes four system calls, which a sampled program that maps and unmaps small
 * ones all the time would notice. A few at a time are left out, so the live bytes stay nearly
 * right.
 */
static bool skips(struct mapping_change *change)
{
	if (!process.settings.sample_bytes || process.settings.features & AGENT_MMAP)
		return false;
	if (change->old_size) {
		change->is_anonymous = swap_skipped(change->old, change->old_size, false);
		return false;
	}
	if (!change->is_anonymous)
		return swap_skipped(change->start, change->size, false) ||
		       !process.shared->mappings.count;
	if (small_count < SMALL_ONES_FOLLOWED) {
		small_count += change->size <= MAX_SMALL_SIZE;
		return false;
	}
	return change->is_fresh && swap_skipped(change->start, change->size, true);
}

/* The allocator's mappings hold the heap, which is counted already. */
void mapping_note(struct mapping_change *change)
{
	if (!is_called_by_allocator(change->frame) && thread_records(AGENT_HEAP) && !skips(change))
		thread_run(apply, change);
}
