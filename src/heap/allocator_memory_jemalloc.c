/*
 * jemalloc 5 keeps its tables in mappings of their own, and they point to each large block and to
 * the first of each slab. From 5.3 on, a thread's cache is found too. It is a stack for each size,
 * whose slots still point to the blocks that were taken from it.
 */
#include "heap/allocator_memory.h"

#define TABLES_ALIGNMENT (UINT64_C(2) << 20)
#define MIN_CACHE_BINS 16

struct tables_header {
	uint64_t size;
	uint64_t next;
	uint64_t bits;
	uint64_t unused_start;
	uint64_t unused_size;
};

struct cache_bin {
	uint64_t head;
	uint64_t requests;
	/* The low bits of addresses. */
	uint16_t low_water;
	uint16_t full;
	uint16_t empty;
};

#define FIELD(space, address, name) \
	search_space_word(space, (address) + offsetof(struct tables_header, name))

static void look_for_tables(void *context, struct target_range page)
{
	struct search_space *space = context;
	if (page.start % TABLES_ALIGNMENT)
		return;
	uint64_t size = FIELD(space, page.start, size);
	struct target_range tables = { .start = page.start, .end = page.start + size };
	uint64_t unused = FIELD(space, page.start, unused_start);
	if (size && !(size % TABLES_ALIGNMENT) && target_range_holds(tables, unused - 1) &&
	    unused + FIELD(space, page.start, unused_size) == tables.end)
		target_ranges_add(space->holes, tables.start, tables.end);
}

static struct target_range stack_of(struct search_space *space, uint64_t bin)
{
	uint64_t head = search_space_word(space, bin);
	uint64_t bits = search_space_word(space, bin + offsetof(struct cache_bin, low_water));
	uint16_t full = bits >> 16;
	uint16_t empty = bits >> 32;
	return (struct target_range){ .start = head - (uint16_t)(head - full),
				      .end = head + (uint16_t)(empty - head) };
}

/* The bins are in thread-local storage, and their stacks follow each other. */
static void look_for_cache(void *context, uint64_t address, uint64_t word)
{
	struct search_space *space = context;
	if (word % WORD_SIZE || !search_space_mapping(space, word)->is_anonymous)
		return;
	struct target_range all = stack_of(space, address);
	size_t count = 1;
	for (;; count++) {
		struct target_range next =
			stack_of(space, address + count * sizeof(struct cache_bin));
		if (next.start != all.end || next.end <= next.start)
			break;
		all.end = next.end;
	}
	if (count < MIN_CACHE_BINS)
		return;
	target_ranges_add(space->holes, all.start, all.end);
	target_ranges_add(space->holes, address, address + count * sizeof(struct cache_bin));
}

bool allocator_memory_add_jemalloc(struct search_space *space)
{
	size_t hole_count = space->holes->len;
	for (size_t i = 0; i < space->mappings->len; i++) {
		const struct search_mapping *mapping =
			&g_array_index(space->mappings, struct search_mapping, i);
		if (mapping->is_anonymous && mapping->is_written && !mapping->is_agents)
			target_memory_visit_touched(&space->memory, mapping->range, look_for_tables,
						    space);
	}
	if (space->holes->len == hole_count)
		return false;
	for (size_t i = 0; i < space->storages->len; i++)
		search_space_visit(space, g_array_index(space->storages, struct target_range, i),
				   look_for_cache, space);
	return true;
}
