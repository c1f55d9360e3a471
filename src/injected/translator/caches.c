#include "injected/translator/caches.h"

#include "injected/shared/system.h"
#include "injected/translator/recorder.h"

/* With this many for each line, two busy lines seldom want the same slot. */
#define SLOTS_PER_LINE 32
#define MIN_SLOTS 1024
#define MAX_SLOTS (4 * CACHE_MAX_FIRST_LEVEL_LINES)
#define WAY_BITS 12
#define USUAL_WAYS 8
#define USUAL_LINE_SHIFT 6

_Static_assert(CACHE_MAX_WAYS <= 1 << WAY_BITS, "a way's number goes below its time");

static uint32_t line_count(enum cache_level level)
{
	return recorder.settings.caches[level].size / recorder.settings.caches[level].line_size;
}

uint32_t caches_set_count(enum cache_level level)
{
	return line_count(level) / recorder.settings.caches[level].ways;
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
	return page_end(line_count(level) * (sizeof(void *) + sizeof(struct cache_slot)) +
			caches_slot_count(level) * sizeof(struct cache_slot));
}

size_t caches_memory_size(void)
{
	return page_end((line_count(CACHE_LL) + caches_set_count(CACHE_LL)) * sizeof(uint64_t)) +
	       first_level_size(CACHE_I1) + first_level_size(CACHE_D1);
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
				     caches_set_count(level) - 1 };
}

static struct cache_slot *spare_slot(const struct first_level *cache, size_t way_of_cache)
{
	return cache->table - 1 - way_of_cache;
}

void caches_init(struct caches *caches, char *end)
{
	caches->last = shape_of(CACHE_LL);
	caches->older_lines = (uint64_t *)(end - caches_memory_size());
	caches->newest_lines = caches->older_lines + line_count(CACHE_LL);
	for (enum cache_level level = 0; level < CACHE_LL; level++) {
		struct first_level *cache = &caches->first[level];
		cache->shape = shape_of(level);
		cache->slot_mask = caches_slot_count(level) - 1;
		cache->table = (struct cache_slot *)(end + caches_table_place(level));
		cache->slots_of_ways = (struct cache_slot **)(cache->table - line_count(level)) -
				       line_count(level);
		cache->is_usual = cache->shape.ways == USUAL_WAYS &&
				  cache->shape.line_shift == USUAL_LINE_SHIFT &&
				  caches->last.line_shift == USUAL_LINE_SHIFT;
		for (size_t i = 0; i < line_count(level); i++)
			cache->slots_of_ways[i] = spare_slot(cache, i);
	}
}

/* Moves the line that has a slot to the spare one of its way. */
static void displace(const struct first_level *cache, size_t first_way, struct cache_slot *slot)
{
	size_t way = first_way;
	while (cache->slots_of_ways[way] != slot)
		way++;
	cache->slots_of_ways[way] = spare_slot(cache, way);
	*spare_slot(cache, way) = *slot;
}

/* The way that has the line in its spare slot, or else the one that was used longest ago. */
static inline size_t choose_way(struct cache_slot *const *slots, size_t ways, uint64_t line)
{
	uint64_t best = UINT64_MAX;
	for (size_t way = 0; way < ways; way++) {
		uint64_t rank =
			(slots[way]->line == line ? 0 : slots[way]->used_at) << WAY_BITS | way;
		best = rank < best ? rank : best;
	}
	return best % (1 << WAY_BITS);
}

static inline bool misses_first_level(const struct first_level *cache, uint64_t number,
				      uint64_t now)
{
	uint64_t line = number << cache->shape.line_shift;
	struct cache_slot *slot = &cache->table[number & cache->slot_mask];
	if (slot->line == line) {
		slot->used_at = now;
		return false;
	}
	size_t first_way = (number & cache->shape.set_mask) * cache->shape.ways;
	struct cache_slot **slots = cache->slots_of_ways + first_way;
	size_t way = choose_way(slots, cache->shape.ways, line);
	bool is_miss = slots[way]->line != line;
	slots[way]->line = 0;
	slots[way] = spare_slot(cache, first_way + way);
	if (unlikely(slot->line))
		displace(cache, first_way, slot);
	slots[way] = slot;
	*slot = (struct cache_slot){ line, now };
	return is_miss;
}

static inline bool misses_last_level(const struct caches *caches, uint64_t number)
{
	size_t set = number & caches->last.set_mask;
	uint64_t *older = caches->older_lines + set * caches->last.ways;
	uint64_t moved = caches->newest_lines[set];
	caches->newest_lines[set] = number;
	for (size_t way = 1; moved && moved != number && way < caches->last.ways; way++) {
		uint64_t held = older[way];
		older[way] = moved;
		moved = held;
	}
	return moved != number;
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
