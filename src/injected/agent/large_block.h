/* What is asked of the pages of large blocks. The recorder looks at those of the live ones. */
#pragma once

#include "injected/agent/ledger.h"

static inline struct agent_span *large_block_slot(const void *block)
{
	uint64_t hash = address_of(block) * UINT64_C(0x9e3779b97f4a7c15);
	return &process.shared->large_blocks.hashed[hash >> (64 - AGENT_HASHED_SPAN_BITS)];
}

/* large_block_begin() in the quick way of thread.h. Fails if another block has the slot. */
static inline bool large_block_begin_quickly(const void *block, union agent_block entry)
{
	struct agent_span *slot = large_block_slot(block);
	if (!__sync_bool_compare_and_swap(&slot->start, 0, address_of(block)))
		return false;
	slot->row = entry.row;
	slot->epoch = process.shared->gauges[RESOURCE_HEAP].epoch;
	__atomic_store_n(&slot->end, address_of(block) + entry.size, __ATOMIC_RELEASE);
	return true;
}

static inline void large_block_free_slot(struct agent_span *slot)
{
	__atomic_store_n(&slot->end, 0, __ATOMIC_RELAXED);
	__atomic_store_n(&slot->start, 0, __ATOMIC_RELEASE);
}

/* The same for large_block_end(). Fails if the pages may have to be looked at. */
static inline bool large_block_end_quickly(const void *block)
{
	struct agent_span *slot = large_block_slot(block);
	if (slot->start != address_of(block) || process.settings.charge == CHARGE_ZERO_PAGES ||
	    slot->epoch != process.shared->gauges[RESOURCE_HEAP].epoch)
		return false;
	large_block_free_slot(slot);
	return true;
}

/* Before the ledger hears of it. */
void large_block_begin(const void *block, union agent_block entry);

/* For any block of a page or more, before it is freed. */
void large_block_end(struct thread *thread, const void *block, union agent_block entry);
