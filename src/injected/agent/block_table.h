/*
 * The live blocks, indexed by address, so that freeing one finds its row and size without hashing
 * and without a header in the program's memory. There is a word for each 16 bytes of addresses, or
 * each 32 with glibc's allocator, and neighbouring blocks share a cache line. A row of 0 means no
 * block. A process that began with unknown blocks keeps the rest of a freed block's word, since
 * that proves to the recorder that no such block lies there.
 *
 * An address picks a plane, a piece of it, and a word. Each resource has a plane for each remainder
 * of an address by 16, so blocks of any alignment get words of their own, and more for addresses
 * beyond the usual ones. A pointer's tag plays no part. Planes and pieces are
 * mapped under the process's lock when first needed, take memory only where they are touched, and
 * never move. The heap's pieces are announced in the log, since the recorder reads them to list the
 * live blocks.
 *
 * Words need no lock, because only the thread that holds a block touches its word. For that to be
 * true, a block is entered after the allocator has given it out, and taken out before the allocator
 * gets it back.
 */
#pragma once

#include "injected/agent/process.h"

#define BLOCK_PIECES (1 << (SYSTEM_USUAL_ADDRESS_BITS - BLOCK_TABLE_REACH_BITS))

/* Made in a register: storing the fields one by one would stall the load of the whole. */
static inline union agent_block block_entry(uint64_t address, uint32_t row, uint64_t size)
{
	uint64_t is_upper = address >> BLOCK_STRIDE_BITS & 1;
	return (union agent_block){ size << BLOCK_SIZE_SHIFT | is_upper << BLOCK_ROW_BITS | row };
}

/*
 * A table is a resource's, or this one. glibc's blocks are at least two strides apart, and half the
 * table makes for fewer cache misses.
 */
#define BLOCK_TABLE_DENSE RESOURCE_COUNT

static inline uint64_t block_key(unsigned table, uint64_t pointer)
{
	uint64_t address = address_of((const void *)pointer);
	return table == BLOCK_TABLE_DENSE ? address >> (BLOCK_STRIDE_BITS + 1) << BLOCK_STRIDE_BITS
					  : address;
}

static inline size_t block_plane(unsigned table, uint64_t key)
{
	size_t high = (key >> SYSTEM_USUAL_ADDRESS_BITS) % (1 << BLOCK_HIGH_BITS);
	return (table << BLOCK_HIGH_BITS | high) << BLOCK_STRIDE_BITS |
	       (key & ((1 << BLOCK_STRIDE_BITS) - 1));
}

static inline size_t block_piece(uint64_t key)
{
	return (key >> BLOCK_TABLE_REACH_BITS) % BLOCK_PIECES;
}

/* NULL if no block was ever near. Planes and pieces begin as zeros, so there is nothing to acquire.
 */
static inline union agent_block *block_table_find(unsigned table, uint64_t address)
{
	uint64_t key = block_key(table, address);
	union agent_block **pieces =
		__atomic_load_n(&process.block_planes[block_plane(table, key)], __ATOMIC_RELAXED);
	union agent_block *piece =
		likely(pieces) ? __atomic_load_n(&pieces[block_piece(key)], __ATOMIC_RELAXED)
			       : NULL;
	return likely(piece) ? piece + (key >> BLOCK_STRIDE_BITS) % BLOCK_TABLE_ENTRIES : NULL;
}

/* NULL if memory has run out. */
union agent_block *block_table_extend(unsigned table, uint64_t address);

static inline union agent_block *block_table_place(unsigned table, uint64_t address)
{
	return block_table_find(table, address) ?: block_table_extend(table, address);
}

/* The block in a place that may be NULL; all zeros if there is none. */
static inline union agent_block block_table_get(const union agent_block *place)
{
	union agent_block block = { likely(place) ? place->word : 0 };
	return block.row ? block : (union agent_block){ 0 };
}

static inline void block_table_vacate(union agent_block *place)
{
	place->word &= process.settings.freed_block_mask;
}
