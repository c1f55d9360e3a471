/*
 * Reads an agent's table of blocks, which injected/agent/block_table.h describes. The table is in
 * the order of addresses, so millions of blocks are passed on without being stored or sorted. The
 * process may be running, and may have written anything there: blocks can overlap.
 */
#pragma once

#include "heap/target_memory.h"
#include "link/agent_process.h"

#define LIVE_BLOCK_SIZE_BITS 39

struct live_block {
	uint64_t start;
	uint64_t size : LIVE_BLOCK_SIZE_BITS;
	uint64_t is_glibcs : 1;
	uint64_t row : 23; /* a ROW_OWN that exists; 0 for a freed block, if those are asked for */
	uint64_t is_reached : 1;
};

struct block_reader {
	const struct agent_process *process;
	struct target_memory *memory;
	GArray *pieces;
	GArray *used; /* the ranges near which a block has ever started, to a few pages */
	bool has_glibcs;
	bool has_others; /* blocks of another allocator, which may lie among those */
	bool has_failed; /* to read a part of the table */
};

void block_reader_init(struct block_reader *reader, const struct agent_process *process,
		       struct target_memory *memory);
void block_reader_deinit(struct block_reader *reader);

/* Gets the next few blocks, and returns whether to go on. */
typedef bool block_visitor(void *context, const struct live_block *blocks, size_t count);

/* The visitor that keeps the blocks, in a GArray of struct live_block. */
bool block_list_append(void *list, const struct live_block *blocks, size_t count);

enum block_choice {
	BLOCKS_LIVE,
	BLOCKS_LIVE_AND_FREED, /* those freed in a process that began with unknown blocks */
};

/* Visits the blocks that start in `range`, by address. Fails if the visitor has stopped it. */
bool block_reader_visit(struct block_reader *reader, struct target_range range,
			enum block_choice choice, block_visitor *visit, void *context);

static inline bool block_row_is_own(const struct agent_process *process, uint32_t row)
{
	return row && row < process->rows->len &&
	       g_array_index(process->rows, struct agent_row_record, row).role == ROW_OWN;
}
