#include "count/shared_lines.h"

#include <string.h>

#include "count/line_rivals.h"
#include "profile/table.h"

#define LINES_PER_PAGE 64
/* An equal sum that lies deeper in a line's list is joined only when the line is compared. */
#define SEARCH_DEPTH 6
#define RECENT_PAGES 4096
/* More than these are dropped with the sums, or they could keep the store full. */
#define MAX_KEPT_BLOCKS (1 << 19)

struct held_sum {
	uint64_t bytes;
	uint64_t last;
	uint32_t count;
	uint32_t site;
	uint32_t segment;
	uint32_t block;
	uint32_t next;
};

struct held_segment {
	size_t clock; /* where it starts among all times */
	uint32_t lane_count;
	uint32_t lane;
	uint32_t thread;
};

struct held_block {
	struct block_description description; /* its id is the key */
	uint64_t reuses;
};

struct page {
	uint64_t number;
	/* not in the key */
	uint32_t sums[LINES_PER_PAGE]; /* the first of each line's list */
};

struct shared_lines {
	struct table sums, segments, pages, blocks;
	GArray *times;
	uint32_t recent_pages[RECENT_PAGES];
	uint32_t recent_block;
};

static void init_sums(struct shared_lines *lines)
{
	table_init(&lines->sums, sizeof(struct held_sum), 0);
	table_init(&lines->segments, sizeof(struct held_segment), 0);
	table_init(&lines->pages, sizeof(struct page), offsetof(struct page, sums));
	lines->times = g_array_new(false, false, sizeof(uint64_t));
	memset(lines->recent_pages, 0, sizeof(lines->recent_pages));
}

static void deinit_sums(struct shared_lines *lines)
{
	table_deinit(&lines->sums);
	table_deinit(&lines->segments);
	table_deinit(&lines->pages);
	g_array_unref(lines->times);
}

static void init_blocks(struct shared_lines *lines)
{
	table_init(&lines->blocks, sizeof(struct held_block), sizeof(uint64_t));
	lines->recent_block = 0;
}

struct shared_lines *shared_lines_new(void)
{
	struct shared_lines *lines = g_new(struct shared_lines, 1);
	init_sums(lines);
	init_blocks(lines);
	return lines;
}

void shared_lines_free(struct shared_lines *lines)
{
	deinit_sums(lines);
	table_deinit(&lines->blocks);
	g_free(lines);
}

void shared_lines_clear(struct shared_lines *lines)
{
	deinit_sums(lines);
	init_sums(lines);
	if (lines->blocks.count > MAX_KEPT_BLOCKS) {
		table_deinit(&lines->blocks);
		init_blocks(lines);
	}
}

static uint64_t size_of(const struct table *table)
{
	return (uint64_t)table->count * table->row_size +
	       (uint64_t)table->slot_mask * sizeof(struct table_slot);
}

bool shared_lines_is_full(const struct shared_lines *lines)
{
	return size_of(&lines->sums) + size_of(&lines->segments) + size_of(&lines->pages) +
		       size_of(&lines->blocks) + lines->times->len * sizeof(uint64_t) >
	       SHARED_LINES_MAX_BYTES;
}

uint32_t shared_lines_add_segment(struct shared_lines *lines, uint32_t thread, uint32_t lane,
				  const uint64_t *clock, uint32_t lane_count)
{
	struct held_segment segment = {
		.clock = lines->times->len, .lane_count = lane_count, .lane = lane, .thread = thread
	};
	g_array_append_vals(lines->times, clock, lane_count);
	return table_append(&lines->segments, &segment);
}

/* Another thread may describe it later. */
static uint32_t intern_block(struct shared_lines *lines, uint64_t id)
{
	const struct held_block *recent = table_row(&lines->blocks, lines->recent_block);
	if (id && recent->description.id != id)
		lines->recent_block =
			table_intern(&lines->blocks, &(struct held_block){ .description.id = id });
	return id ? lines->recent_block : 0;
}

void shared_lines_add_block(struct shared_lines *lines, const struct block_description *block)
{
	uint32_t row = intern_block(lines, block->id);
	if (row && block->size)
		((struct held_block *)table_row(&lines->blocks, row))->description = *block;
}

void shared_lines_add_reuses(struct shared_lines *lines, uint64_t block, uint64_t count)
{
	uint32_t row = intern_block(lines, block);
	if (row)
		((struct held_block *)table_row(&lines->blocks, row))->reuses += (uint32_t)count;
}

static uint32_t *list_of(struct shared_lines *lines, uint64_t line)
{
	uint64_t index = line / SHARING_LINE_SIZE, number = index / LINES_PER_PAGE;
	uint32_t *recent = &lines->recent_pages[number % RECENT_PAGES];
	if (!*recent || ((const struct page *)table_row(&lines->pages, *recent))->number != number)
		*recent =
			table_find(&lines->pages, &number)
				?: table_intern(&lines->pages, &(struct page){ .number = number });
	return &((struct page *)table_row(&lines->pages, *recent))->sums[index % LINES_PER_PAGE];
}

static void hold(struct shared_lines *lines, uint64_t line, struct held_sum sum)
{
	uint32_t *list = list_of(lines, line);
	uint32_t id = *list;
	for (size_t depth = 0; id && depth < SEARCH_DEPTH; depth++) {
		struct held_sum *held = table_row(&lines->sums, id);
		if (held->site == sum.site && held->segment == sum.segment &&
		    held->block == sum.block && held->count <= UINT32_MAX - sum.count) {
			held->bytes |= sum.bytes;
			held->count += sum.count;
			held->last = MAX(held->last, sum.last);
			return;
		}
		id = held->next;
	}
	sum.next = *list;
	*list = table_append(&lines->sums, &sum);
}

void shared_lines_add_sum(struct shared_lines *lines, uint32_t segment,
			  const struct access_sum *sum, uint64_t block)
{
	if (!sum->starts || !sum->count)
		return;
	unsigned size = sharing_site_size(sum->site);
	unsigned __int128 bytes = sum->starts;
	for (unsigned covered = 1; covered < size; covered *= 2)
		bytes |= bytes << MIN(covered, size - covered);
	struct held_sum held = { .bytes = (uint64_t)bytes,
				 .last = sum->busy_until - SHARING_BUSY_SPAN,
				 .count = sum->count,
				 .site = sum->site,
				 .segment = segment,
				 .block = intern_block(lines, block) };
	hold(lines, sum->line, held);
	if (!(held.bytes = (uint64_t)(bytes >> SHARING_LINE_SIZE)))
		return;
	/* Those that reach into the next line get their share of the count. */
	uint64_t straddling = __builtin_popcountl(sum->starts >> (SHARING_LINE_SIZE + 1 - size));
	held.count = MAX(1, sum->count * straddling / __builtin_popcountl(sum->starts));
	hold(lines, sum->line + SHARING_LINE_SIZE, held);
}

static bool may_be_contended(const struct shared_lines *lines, uint32_t id)
{
	bool is_written = false, is_shared = false;
	for (const struct held_segment *first = NULL; id && !(is_written && is_shared);) {
		const struct held_sum *sum = table_row(&lines->sums, id);
		const struct held_segment *segment = table_row(&lines->segments, sum->segment);
		first = first ?: segment;
		is_shared |= segment->lane != first->lane;
		is_written |= (sum->site & SHARING_SITE_WRITES) != 0;
		id = sum->next;
	}
	return is_written && is_shared;
}

static void list_rivals(const struct shared_lines *lines, uint64_t line, uint32_t id,
			GArray *rivals)
{
	g_array_set_size(rivals, 0);
	while (id) {
		const struct held_sum *sum = table_row(&lines->sums, id);
		const struct held_segment *segment = table_row(&lines->segments, sum->segment);
		const struct held_block *block = table_row(&lines->blocks, sum->block);
		struct rival rival = {
			.sum = { .line = line,
				 .bytes = sum->bytes,
				 .count = sum->count,
				 .block = block->description.size ? &block->description : NULL,
				 .site = sum->site,
				 .thread = segment->thread },
			.last = sum->last,
			.clock = &g_array_index(lines->times, uint64_t, segment->clock),
			.allocations = block->reuses + 1,
			.lane_count = segment->lane_count,
			.lane = segment->lane,
			.segment = sum->segment,
		};
		g_array_append_val(rivals, rival);
		id = sum->next;
	}
}

bool shared_lines_compare(struct shared_lines *lines, contention_taker *take, void *context)
{
	g_autoptr(GArray) rivals = g_array_new(false, false, sizeof(struct rival));
	bool is_complete = true;
	table_for_each(id, &lines->pages) {
		const struct page *page = table_row(&lines->pages, id);
		for (size_t i = 0; i < LINES_PER_PAGE; i++) {
			if (!may_be_contended(lines, page->sums[i]))
				continue;
			list_rivals(lines, (page->number * LINES_PER_PAGE + i) * SHARING_LINE_SIZE,
				    page->sums[i], rivals);
			is_complete &= line_rivals_compare(rivals, take, context);
		}
	}
	return is_complete;
}
