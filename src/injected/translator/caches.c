#include "injected/translator/caches.h"

#include "injected/shared/system.h"
#include "injected/translator/recorder.h"

/* With this many for each line, two busy lines seldom want the same slot. */
#define SLOTS_PER_LINE 32
#define MIN_SLOTS 1024
#define MAX_SLOTS (4 * CACHE_MAX_FIRST_LEVEL_LINES)
#define WAY_BITS 12

_Static_assert(CACHE_MAX_WAYS <= 1 << WAY_BITS, "a way's number goes below its time");

static uint32_t line_count(enum cache_level level)
{
	return recorder.settings.caches[level].size / recorder.settings.caches[level].line_size;
}

uint32_t caches_slot_count(enum cache_level level)
{
	uint32_t count = MIN_SLOTS;
	while (count < MAX_SLOTS && count < SLOTS_PER_LINE * line_count(level))
		count *= 2;
	return count;
}

/* From below: the slots of the ways, the spare slots, and the table. */
static size_t first_level_size(enum cache_level level)
{
	return page_end(line_count(level) * (sizeof(int32_t) + sizeof(struct cache_slot)) +
			caches_slot_count(level) * sizeof(struct cache_slot));
}

size_t caches_memory_size(void)
{
	return page_end(line_count(CACHE_LL) * sizeof(uint64_t)) + first_level_size(CACHE_I1) +
	       first_level_size(CACHE_D1);
}

int32_t caches_table_place(enum cache_level level)
{
	return -(int32_t)(caches_slot_count(level) * sizeof(struct cache_slot) +
			  (level == CACHE_I1 ? first_level_size(CACHE_D1) : 0));
}

static struct cache_shape shape_of(enum cache_level level)
{
	const struct cache_geometry *geometry = &recorder.settings.caches[level];
	return (struct cache_shape){ geometry->ways, __builtin_ctz(geometry->line_size),
				     line_count(level) / geometry->ways - 1 };
}

static int32_t spare_slot(size_t way_of_cache)
{
	return -1 - (int32_t)way_of_cache;
}

void caches_init(struct caches *caches, char *end)
{
	for (enum cache_level level = 0; level < CACHE_LL; level++) {
		struct cache_slot *table = (struct cache_slot *)(end + caches_table_place(level));
		int32_t *slots_of_ways = (int32_t *)(table - line_count(level)) - line_count(level);
		caches->first[level] =
			(struct first_level){ shape_of(level), caches_slot_count(level) - 1, table,
					      slots_of_ways };
		for (size_t i = 0; i < line_count(level); i++)
			slots_of_ways[i] = spare_slot(i);
	}
	caches->last = shape_of(CACHE_LL);
	caches->last_lines = (uint64_t *)(end - caches_memory_size());
}

/* Moves the line that has a slot to the spare one of its way. */
static void displace(const struct first_level *cache, size_t first_way, int32_t slot)
{
	size_t way = first_way;
	while (cache->slots_of_ways[way] != slot)
		way++;
	cache->slots_of_ways[way] = spare_slot(way);
	cache->table[spare_slot(way)] = cache->table[slot];
}

static inline bool misses_first_level(const struct first_level *cache, uint64_t number,
				      uint64_t now)
{
	uint64_t line = number << cache->shape.line_shift;
	int32_t slot = (int32_t)(number & cache->slot_mask);
	struct cache_slot *table = cache->table;
	if (table[slot].line == line) {
		table[slot].used_at = now;
		return false;
	}
	/* The way that has the line in its spare slot, or else the one that was used longest ago.
	 */
	size_t first_way = (number & cache->shape.set_mask) * cache->shape.ways;
	int32_t *slots = cache->slots_of_ways + first_way;
	uint64_t best = UINT64_MAX;
	for (size_t way = 0; way < cache->shape.ways; way++) {
		const struct cache_slot *held = &table[slots[way]];
		uint64_t rank = (held->line == line ? 0 : held->used_at) << WAY_BITS | way;
		best = rank < best ? rank : best;
	}
	size_t way = best % (1 << WAY_BITS);
	bool is_miss = table[slots[way]].line != line;
	table[slots[way]].line = 0;
	slots[way] = spare_slot(first_way + way);
	if (unlikely(table[slot].line))
		displace(cache, first_way, slot);
	slots[way] = slot;
	table[slot] = (struct cache_slot){ line, now };
	return is_miss;
}

static inline bool misses_last_level(const struct caches *caches, uint64_t number)
{
	uint64_t *lines = caches->last_lines + (number & caches->last.set_mask) * caches->last.ways;
	uint64_t moved = number;
	for (size_t way = 0; way < caches->last.ways; way++) {
		uint64_t held = lines[way];
		lines[way] = moved;
		if (held == number)
			return false;
		if (!held)
			break;
		moved = held;
	}
	return true;
}

enum cache_outcome caches_access(struct caches *caches, enum cache_level level, uint64_t address,
				 unsigned size, uint64_t *clock)
{
	const struct first_level *cache = &caches->first[level];
	uint64_t last = address + size - 1;
	bool is_miss = false;
	for (uint64_t number = address >> cache->shape.line_shift;
	     number <= last >> cache->shape.line_shift; number++)
		is_miss |= misses_first_level(cache, number, ++*clock);
	if (!is_miss)
		return CACHE_HIT;
	is_miss = false;
	for (uint64_t number = address >> caches->last.line_shift;
	     number <= last >> caches->last.line_shift; number++)
		is_miss |= misses_last_level(caches, number);
	return is_miss ? CACHE_LAST_LEVEL_MISS : CACHE_FIRST_LEVEL_MISS;
}
