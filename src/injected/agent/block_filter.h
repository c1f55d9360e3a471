/* Tells free() at a glance that a block is of no interest, where few blocks are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define BLOCK_FILTER_SIZE (1 << 16)
#define BLOCK_FILTER_PINNED UINT8_MAX

/* How many blocks of interest fall on each entry. */
extern uint8_t block_filter[BLOCK_FILTER_SIZE];

static inline uint8_t *block_filter_entry(const void *block)
{
	return &block_filter[(uint16_t)((uint64_t)block >> 4)];
}

static inline bool block_filter_may_hold(const void *block)
{
	return *block_filter_entry(block);
}

static inline void block_filter_pin(const void *block)
{
	__atomic_store_n(block_filter_entry(block), BLOCK_FILTER_PINNED, __ATOMIC_RELAXED);
}

/* An entry that reaches the top stays there. */
static inline void block_filter_change(const void *block, int change)
{
	uint8_t *entry = block_filter_entry(block);
	uint8_t count = *entry;
	while (count != BLOCK_FILTER_PINNED &&
	       !__atomic_compare_exchange_n(entry, &count, count + change, true, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED))
		continue;
}
