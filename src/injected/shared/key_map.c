#include "injected/shared/key_map.h"

#include <sys/mman.h>

#include "injected/shared/system.h"

#define MAX_SPARSE_CAPACITY (1 << 18)
#define FIRST_SHIFT (64 - 9)

static struct key_slot *slots_of(uint64_t slots_and_shift)
{
	return (struct key_slot *)(slots_and_shift & ~KEY_MAP_SHIFT_MASK);
}

static uint64_t capacity_of(uint64_t slots_and_shift)
{
	return (UINT64_MAX >> (slots_and_shift & KEY_MAP_SHIFT_MASK)) + 1;
}

static uint64_t map_slots(unsigned shift)
{
	size_t size = capacity_of(shift) * sizeof(struct key_slot);
	void *slots = key_map_provide_memory(size);
	if (!slots)
		return 0;
	/* Unlike most of our memory this is dense, and is read all over. */
	system_call(madvise, slots, size, MADV_HUGEPAGE);
	system_call(madvise, slots, size, MADV_POPULATE_WRITE);
	return (uint64_t)slots | shift;
}

bool key_map_init(struct key_map *map)
{
	map->slots_and_shift = map_slots(FIRST_SHIFT);
	return map->slots_and_shift;
}

static void insert(uint64_t slots_and_shift, struct key_slot entry)
{
	struct key_slot *slots = slots_of(slots_and_shift);
	uint64_t at = key_map_position(slots_and_shift, entry.key);
	while (slots[at].key)
		at = (at + 1) & (capacity_of(slots_and_shift) - 1);
	slots[at].value = entry.value;
	__atomic_store_n(&slots[at].key, entry.key, __ATOMIC_RELEASE);
}

static bool grow(struct key_map *map)
{
	uint64_t old = map->slots_and_shift;
	uint64_t new = map_slots((old & KEY_MAP_SHIFT_MASK) - 1);
	if (!new)
		return false;
	for (uint64_t at = 0; at < capacity_of(old); at++) {
		if (slots_of(old)[at].value)
			insert(new, slots_of(old)[at]);
	}
	__atomic_store_n(&map->slots_and_shift, new, __ATOMIC_RELEASE);
	/* Other threads may still be reading the old slots, which from now on read as empty. */
	system_call(madvise, slots_of(old), capacity_of(old) * sizeof(struct key_slot),
		    MADV_DONTNEED);
	return true;
}

bool key_map_set(struct key_map *map, uint64_t key, uint64_t value)
{
	struct key_slot *slot = key_map_probe(map->slots_and_shift, key);
	if (slot) {
		__atomic_store_n(&slot->value, value, __ATOMIC_RELEASE);
		return true;
	}
	/* A second probe is a mispredicted branch, so a map stays sparse while that is cheap. */
	uint64_t capacity = capacity_of(map->slots_and_shift);
	if (map->count >= capacity / 8 * (capacity < MAX_SPARSE_CAPACITY ? 2 : 5) && !grow(map))
		return false;
	insert(map->slots_and_shift, (struct key_slot){ key, value });
	map->count++;
	return true;
}

void key_map_forget(struct key_map *map, uint64_t mask, uint64_t start, uint64_t end)
{
	struct key_slot *slots = slots_of(map->slots_and_shift);
	for (uint64_t at = 0; at < capacity_of(map->slots_and_shift); at++) {
		if ((slots[at].key & mask) - start <= end - start)
			__atomic_store_n(&slots[at].value, 0, __ATOMIC_RELAXED);
	}
}
