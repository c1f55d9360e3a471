/*
 * Blocks and runs of pages both come by address, so one pass joins them. A page that blocks cover
 * in part stays open until they have passed it. What is then left of it is free, and is shared
 * equally among its blocks, since any one of them would keep it in memory.
 */
#include "heap/resident_blocks.h"

#include <math.h>

#include "heap/block_extent.h"

struct pass {
	struct resident_map *map;
	struct block_reader *reader;
	size_t next_run;
	struct live_block last; /* waits for the next one; its start is 0 if there is none */
	uint64_t covered;	/* up to here */
	int64_t *pinned;
	/* The open page. */
	uint64_t page;
	uint64_t page_size;
	int64_t live;
	int64_t overhead;
	size_t block_count;
	uint32_t *rows; /* room for one a byte */
};

/* The first run that ends above `address`, or NULL. Addresses must not go down. */
static const struct resident_run *run_after(struct pass *pass, uint64_t address)
{
	for (const GArray *runs = pass->map->runs; pass->next_run < runs->len; pass->next_run++) {
		const struct resident_run *run =
			&g_array_index(runs, struct resident_run, pass->next_run);
		if (run->end > address)
			return run;
	}
	return NULL;
}

static int64_t overlap_size(struct target_range range, uint64_t start, uint64_t end)
{
	start = MAX(start, range.start);
	end = MIN(end, range.end);
	return start < end ? (int64_t)(end - start) : 0;
}

static void move(struct resident_map *map, enum resident_part from, int64_t live, int64_t overhead)
{
	map->bytes[from] -= live + overhead;
	map->bytes[RESIDENT_LIVE] += live;
	map->bytes[RESIDENT_OVERHEAD] += overhead;
}

static void close_page(struct pass *pass)
{
	const struct resident_run *run = pass->block_count ? run_after(pass, pass->page) : NULL;
	if (run && run->start <= pass->page) {
		move(pass->map, run->part, pass->live, pass->overhead);
		int64_t unused = run->part == RESIDENT_KEPT
					 ? (int64_t)pass->page_size - pass->live - pass->overhead
					 : 0;
		int64_t share = unused / (int64_t)pass->block_count;
		size_t odd_bytes = unused % pass->block_count;
		for (size_t i = 0; unused && i < pass->block_count; i++)
			pass->pinned[pass->rows[i]] += share + (i < odd_bytes);
		pass->map->bytes[RESIDENT_PINNED] += unused;
	}
	pass->live = pass->overhead = 0;
	pass->block_count = 0;
}

/* Here and below, `asked` is the part of a block's extent that the program asked for. */
static inline void cover_within_page(struct pass *pass, struct target_range asked, uint64_t start,
				     uint64_t end)
{
	if (target_page_start(start) != pass->page) {
		close_page(pass);
		pass->page = target_page_start(start);
	}
	int64_t live = overlap_size(asked, start, end);
	pass->live += live;
	pass->overhead += (int64_t)(end - start) - live;
	pass->rows[pass->block_count++] = pass->last.row;
}

static void cover_whole_pages(struct pass *pass, struct target_range asked, uint64_t start,
			      uint64_t end)
{
	close_page(pass);
	for (const struct resident_run *run;
	     start < end && (run = run_after(pass, start)) && run->start < end; start = run->end) {
		struct target_range pages = { MAX(start, run->start), MIN(end, run->end) };
		int64_t live = overlap_size(asked, pages.start, pages.end);
		move(pass->map, run->part, live, (int64_t)(pages.end - pages.start) - live);
	}
}

static inline void cover_last(struct pass *pass, uint64_t next_start)
{
	struct target_range asked = { pass->last.start, pass->last.start + pass->last.size };
	struct target_range extent = block_extent(pass->reader, pass->last, next_start);
	/* No byte counts twice, which also bounds the blocks of a page. */
	uint64_t at = MAX(extent.start, pass->covered);
	uint64_t end = MIN(extent.end, next_start);
	if (asked.start && at <= asked.start && asked.end <= end && at < end && at >= pass->page &&
	    end <= pass->page + pass->page_size) {
		/* The usual case: all of it lies in the open page. */
		pass->live += (int64_t)pass->last.size;
		pass->overhead += (int64_t)(end - at - pass->last.size);
		pass->rows[pass->block_count++] = pass->last.row;
		pass->covered = end;
		return;
	}
	while (asked.start && at < end) {
		uint64_t stop = MIN(end, target_page_start(at) + pass->page_size);
		if (stop - at < pass->page_size)
			cover_within_page(pass, asked, at, stop);
		else
			cover_whole_pages(pass, asked, at, stop = target_page_start(end));
		pass->covered = at = stop;
	}
}

__attribute__((flatten)) static bool cover_blocks(void *context, const struct live_block *blocks,
						  size_t count)
{
	struct pass *pass = context;
	for (size_t i = 0; i < count; i++) {
		cover_last(pass, blocks[i].start);
		pass->last = blocks[i];
	}
	return true;
}

void resident_blocks_count(struct resident_map *map, struct block_reader *reader, int64_t *pinned)
{
	g_autofree uint32_t *rows = g_new(uint32_t, TARGET_PAGE_SIZE);
	struct pass pass = {
		.map = map, .reader = reader, .page_size = TARGET_PAGE_SIZE, .rows = rows
	};
	pass.pinned = pinned;
	block_reader_visit(reader, (struct target_range){ 0, UINT64_MAX }, BLOCKS_LIVE,
			   cover_blocks, &pass);
	cover_last(&pass, UINT64_MAX);
	close_page(&pass);
}

struct estimate {
	struct pass pass;
	double live[RESIDENT_PART_COUNT]; /* by the part that it is taken from */
	double overhead[RESIDENT_PART_COUNT];
};

static bool weigh_blocks(void *context, const struct live_block *blocks, size_t count)
{
	struct estimate *estimate = context;
	const struct block_reader *reader = estimate->pass.reader;
	for (size_t i = 0; i < count; i++) {
		struct target_range asked = { blocks[i].start, blocks[i].start + blocks[i].size };
		struct target_range extent = block_extent(reader, blocks[i], UINT64_MAX);
		double weight = -1 / expm1(-(double)MAX(blocks[i].size, 1) /
					   (double)reader->process->sample_bytes);
		const struct resident_run *run;
		for (uint64_t at = extent.start;
		     at < extent.end && (run = run_after(&estimate->pass, at)) &&
		     run->start < extent.end;
		     at = run->end) {
			int64_t live = overlap_size(asked, run->start, run->end);
			estimate->live[run->part] += weight * (double)live;
			estimate->overhead[run->part] +=
				weight *
				(double)(overlap_size(extent, run->start, run->end) - live);
		}
	}
	return true;
}

void resident_blocks_estimate(struct resident_map *map, struct block_reader *reader)
{
	struct estimate estimate = { .pass = { .map = map, .reader = reader } };
	block_reader_visit(reader, (struct target_range){ 0, UINT64_MAX }, BLOCKS_LIVE,
			   weigh_blocks, &estimate);
	for (enum resident_part part = RESIDENT_KEPT; part < RESIDENT_PART_COUNT; part++) {
		double sum = estimate.live[part] + estimate.overhead[part];
		/* Chance may make the estimate larger than the pages that it lies in. */
		double scale = sum > 0 ? CLAMP((double)map->bytes[part] / sum, 0, 1) : 0;
		move(map, part, (int64_t)(estimate.live[part] * scale),
		     (int64_t)(estimate.overhead[part] * scale));
	}
}
