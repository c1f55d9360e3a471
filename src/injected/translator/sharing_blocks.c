#include "injected/translator/sharing_blocks.h"

#include "injected/shared/lock.h"
#include "injected/translator/memory.h"

#define MAX_BLOCKS (1 << 22)
/* Larger ones are reserves of addresses, which other allocators divide. */
#define MAX_BLOCK_SIZE (UINT64_C(16) << 30)
#define GRAIN 16
#define ZONE_SIZE (UINT64_C(1) << 28)
#define ADDRESS_END (UINT64_C(1) << 47)

struct zone {
	uint32_t pages[ZONE_SIZE / PAGE_SIZE];
	uint32_t grains[ZONE_SIZE / GRAIN];
};

static struct zone **zones;
/* From 1. A free one has the size 0, and in `id` the next free index. */
static struct block_description *blocks;
static uint32_t lock, block_count, first_free;

void blocks_start(void)
{
	/* The thread that held it has not come along, and may have left the list in pieces. */
	if (lock != UNLOCKED)
		first_free = 0;
	lock = UNLOCKED;
	if (zones)
		return;
	zones = memory_map(ADDRESS_END / ZONE_SIZE * sizeof(struct zone *));
	blocks = memory_map((MAX_BLOCKS + 1) * sizeof(*blocks));
}

static struct zone *provide_zone(uint64_t address)
{
	struct zone **place = &zones[address / ZONE_SIZE];
	if (!__atomic_load_n(place, __ATOMIC_ACQUIRE)) {
		lock_take(&lock);
		if (!*place)
			__atomic_store_n(place, memory_map(sizeof(struct zone)), __ATOMIC_RELEASE);
		lock_release(&lock);
	}
	return *place;
}

static struct block_description *find(uint64_t address)
{
	const struct zone *zone = address < ADDRESS_END ? zones[address / ZONE_SIZE] : NULL;
	if (!zone)
		return NULL;
	struct block_description *block = &blocks[zone->pages[address % ZONE_SIZE / PAGE_SIZE]];
	if (address - block->start < block->size)
		return block;
	block = &blocks[zone->grains[address % ZONE_SIZE / GRAIN]];
	return address - block->start < block->size ? block : NULL;
}

const struct block_description *blocks_find(uint64_t address)
{
	return find(address);
}

static uint32_t take_index(struct spare_blocks *spares)
{
	if (!spares->count) {
		lock_take(&lock);
		while (spares->count < SPARE_BLOCKS / 2 &&
		       (first_free || block_count < MAX_BLOCKS)) {
			spares->indices[spares->count++] = first_free ?: ++block_count;
			first_free = first_free ? blocks[first_free].id : 0;
		}
		lock_release(&lock);
	}
	return spares->count ? spares->indices[--spares->count] : 0;
}

static void keep_spares(struct spare_blocks *spares, uint32_t count)
{
	lock_take(&lock);
	while (spares->count > count) {
		uint32_t index = spares->indices[--spares->count];
		blocks[index].id = first_free;
		first_free = index;
	}
	lock_release(&lock);
}

void blocks_return_spares(struct spare_blocks *spares)
{
	keep_spares(spares, 0);
}

void blocks_remove(struct spare_blocks *spares, uint64_t start)
{
	struct block_description *block = find(start);
	/* A program that frees one block in two threads must not put it on two lists. */
	if (!block || block->start != start ||
	    !__atomic_exchange_n(&block->size, 0, __ATOMIC_RELAXED))
		return;
	if (spares->count == SPARE_BLOCKS)
		keep_spares(spares, SPARE_BLOCKS / 2);
	spares->indices[spares->count++] = block - blocks;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

static void enter_in_map(uint64_t start, uint64_t end, uint32_t index)
{
	for (uint64_t at = start & -GRAIN; at < end;) {
		struct zone *zone = provide_zone(at);
		uint64_t stop = page_start(at) + PAGE_SIZE < end ? page_start(at) + PAGE_SIZE : end;
		if (stop - at == PAGE_SIZE)
			zone->pages[at % ZONE_SIZE / PAGE_SIZE] = index;
		for (uint64_t grain = at; stop - at < PAGE_SIZE && grain < stop; grain += GRAIN)
			zone->grains[grain % ZONE_SIZE / GRAIN] = index;
		at = stop;
	}
}

bool blocks_add(struct spare_blocks *spares, struct block_description *block)
{
	if (!block->start || !block->size || block->size > MAX_BLOCK_SIZE ||
	    block->start > ADDRESS_END - block->size)
		return true;
	blocks_remove(spares, block->start);
	uint32_t index = take_index(spares);
	if (!index)
		return false;
	uint64_t hash = mix(mix(mix(block->kind, block->start), block->size), block->tid);
	for (size_t i = 0; i < SHARING_CALLERS; i++)
		hash = mix(hash, block->callers[i]);
	block->id = hash | 1;
	blocks[index] = *block;
	enter_in_map(block->start, block->start + block->size, index);
	return true;
}
