/*
 * The memory that a block takes from its allocator, with the header and the rounding. It is worked
 * out from the addresses alone, since reading the heap would take far longer than reading the
 * table.
 */
#pragma once

#include "heap/block_reader.h"

#define GLIBC_HEADER_SIZE 8
#define GLIBC_ALIGNMENT 16
#define GLIBC_SMALLEST_CHUNK 32
#define GLIBC_SMALLEST_MAPPED (120 << 10)
#define SMALLEST_SIZE_CLASS_BYTES 8
/* From this size on, the allocators with size classes give a block whole pages. */
#define SMALLEST_PAGED_BLOCK (14 * 1024 + 1)

static inline bool block_is_mapped_by_glibc(struct live_block block)
{
	return block.size >= GLIBC_SMALLEST_MAPPED &&
	       block.start - target_page_start(block.start) == GLIBC_ALIGNMENT;
}

static inline struct target_range block_pages(struct live_block block)
{
	return (struct target_range){ target_page_start(block.start),
				      target_page_end(block.start + block.size) };
}

/* What the allocator has added to the blocks of that row on average. */
static inline uint64_t block_usual_slack(const struct agent_process *process,
					 struct live_block block)
{
	const struct agent_row *row = &agent_rows(process->memory)[block.row];
	int64_t slack = row->slack;
	int64_t count = row->count;
	return block.row && slack > 0 && count > 0 ? MIN((uint64_t)(slack / count), BLOCK_MAX_SIZE)
						   : 0;
}

static inline struct target_range block_glibc_extent(struct live_block block, uint64_t next_start)
{
	if (block_is_mapped_by_glibc(block))
		return block_pages(block);
	uint64_t start = block.start - GLIBC_HEADER_SIZE;
	uint64_t size = ((uint64_t)block.size + GLIBC_HEADER_SIZE + GLIBC_ALIGNMENT - 1) &
			-(uint64_t)GLIBC_ALIGNMENT;
	uint64_t end = start + MAX(size, GLIBC_SMALLEST_CHUNK);
	/* A remainder that is too small for a chunk stays with the block. */
	uint64_t next_chunk = next_start - GLIBC_HEADER_SIZE;
	return (struct target_range){ start,
				      next_chunk - end < GLIBC_SMALLEST_CHUNK ? next_chunk : end };
}

/* `next_start` is that of the next block, or UINT64_MAX. The result may overlap its neighbours. */
static inline struct target_range block_extent(const struct block_reader *reader,
					       struct live_block block, uint64_t next_start)
{
	if (block.is_glibcs)
		return block_glibc_extent(block, next_start);
	uint64_t end = block.start + block.size;
	if (end == next_start)
		return (struct target_range){ block.start, end };
	uint64_t slack = block_usual_slack(reader->process, block);
	if (block.size >= SMALLEST_PAGED_BLOCK)
		return (struct target_range){ block_pages(block).start,
					      MAX(block_pages(block).end, end + slack) };
	/* Its neighbours are of its own class, so a space that is smaller than it is no free block.
	 */
	bool is_followed = next_start - end < MAX(block.size + slack, SMALLEST_SIZE_CLASS_BYTES);
	return (struct target_range){ block.start, is_followed ? next_start : end + slack };
}
