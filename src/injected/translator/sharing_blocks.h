/*
 * The program's live blocks, mappings and stacks, by any address in them. A map has a block's index
 * for each page that it fills, and for each 16 bytes of the rest. The map is never cleared: what it
 * gives counts only if that block still covers the address. Finding takes no lock.
 */
#pragma once

#include <stddef.h>

#include "injected/translator/sharing_layout.h"

#define SPARE_BLOCKS 32

/* A thread's own free indices, which spare most allocations the lock. */
struct spare_blocks {
	uint32_t count;
	uint32_t indices[SPARE_BLOCKS];
};

/* Also in a child of fork(), which keeps the blocks. */
void blocks_start(void);

/* Replaces one with the same start, and fills in the id. Fails if the table is full. */
bool blocks_add(struct spare_blocks *spares, struct block_description *block);
void blocks_remove(struct spare_blocks *spares, uint64_t start);

/* May be NULL. Another thread may free it at any time, but it stays readable. */
const struct block_description *blocks_find(uint64_t address);

void blocks_return_spares(struct spare_blocks *spares);
