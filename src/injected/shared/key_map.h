/*
 * A hash map from words to words, neither of which is 0. Finding takes no lock and may miss an
 * entry while the map grows, so a miss is repeated under the lock, which all changes need.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key_slot {
	uint64_t key;
	uint64_t value;
};

struct key_map {
	/* The address of the slots, plus the shift that gives a hash's position: one word to load.
	 */
	uint64_t slots_and_shift;
	uint64_t count;
};

#define KEY_MAP_SHIFT_MASK 63

static inline uint64_t key_map_position(uint64_t slots_and_shift, uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15) >> (slots_and_shift & KEY_MAP_SHIFT_MASK);
}

static inline struct key_slot *key_map_probe(uint64_t slots_and_shift, uint64_t key)
{
	struct key_slot *slots = (struct key_slot *)(slots_and_shift & ~KEY_MAP_SHIFT_MASK);
	unsigned shift = slots_and_shift & KEY_MAP_SHIFT_MASK;
	for (uint64_t at = key_map_position(slots_and_shift, key);;
	     at = (at + 1) & (UINT64_MAX >> shift)) {
		uint64_t found = __atomic_load_n(&slots[at].key, __ATOMIC_ACQUIRE);
		if (__builtin_expect(found == key, 1))
			return &slots[at];
		if (!found)
			return NULL;
	}
}

static inline uint64_t key_map_find(const struct key_map *map, uint64_t key)
{
	const struct key_slot *slot =
		key_map_probe(__atomic_load_n(&map->slots_and_shift, __ATOMIC_ACQUIRE), key);
	return slot ? __atomic_load_n(&slot->value, __ATOMIC_ACQUIRE) : 0;
}

/* Starts to fetch the memory that key_map_find() will read. */
static inline void key_map_prefetch(const struct key_map *map, uint64_t key)
{
	uint64_t slots_and_shift = __atomic_load_n(&map->slots_and_shift, __ATOMIC_RELAXED);
	__builtin_prefetch((const struct key_slot *)(slots_and_shift & ~KEY_MAP_SHIFT_MASK) +
			   key_map_position(slots_and_shift, key));
}

/* Defined by the program that uses the maps: zeroed pages, or NULL. */
void *key_map_provide_memory(size_t size);

bool key_map_init(struct key_map *map);

/* Fails only when memory runs out. */
bool key_map_set(struct key_map *map, uint64_t key, uint64_t value);

/* Removes the entries whose key, under `mask`, lies from `start` to `end` inclusive. */
void key_map_forget(struct key_map *map, uint64_t mask, uint64_t start, uint64_t end);
