#include "profile/table.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "os/pages.h"

#define INITIAL_ROWS 16
#define INITIAL_SLOTS 64
#define INDEX_BATCH 32
#define PREFETCH_DISTANCE ((size_t)16)

void table_init(struct table *table, size_t row_size, size_t key_size)
{
	g_assert(key_size % sizeof(uint64_t) == 0 && key_size <= row_size);
	*table = (struct table){
		.rows = g_malloc0_n(INITIAL_ROWS, row_size),
		.count = 1,
		.capacity = INITIAL_ROWS,
		.row_size = row_size,
		.key_size = key_size,
	};
}

void table_deinit(struct table *table)
{
	g_free(table->rows);
	g_free(table->slots);
}

void table_drop_index(struct table *table)
{
	g_clear_pointer(&table->slots, g_free);
	table->slot_mask = 0;
	table->indexed = 0;
}

static void grow_rows(struct table *table)
{
	g_assert(table->capacity <= INT32_MAX);
	table->capacity *= 2;
	if (!table->wants_huge_pages) {
		table->rows = g_realloc_n(table->rows, table->capacity, table->row_size);
		return;
	}
	/* realloc() would move the pages to any address, which splits huge ones. */
	g_autofree uint8_t *old = table->rows;
	table->rows = g_malloc_n(table->capacity, table->row_size);
	pages_use_huge(table->rows, (size_t)table->capacity * table->row_size);
	memcpy(table->rows, old, (size_t)table->count * table->row_size);
}

uint32_t table_append(struct table *table, const void *row)
{
	if (table->count == table->capacity)
		grow_rows(table);
	memcpy(table_row(table, table->count), row, table->row_size);
	return table->count++;
}

static inline uint64_t key_word(const void *key, size_t offset)
{
	uint64_t word;
	memcpy(&word, (const uint8_t *)key + offset, sizeof(word));
	return word;
}

static inline uint32_t key_hash(const struct table *table, const void *key)
{
	const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = 0;
	for (size_t offset = 0; offset < table->key_size; offset += sizeof(uint64_t)) {
		hash = (hash ^ key_word(key, offset)) * golden_ratio;
		hash ^= hash >> 32;
	}
	return (hash * golden_ratio) >> 32;
}

static inline bool keys_equal(const struct table *table, const void *left, const void *right)
{
	for (size_t offset = 0; offset < table->key_size; offset += sizeof(uint64_t)) {
		if (key_word(left, offset) != key_word(right, offset))
			return false;
	}
	return true;
}

/* The slot that holds `key`, or the empty one where it belongs. */
static inline struct table_slot *probe(const struct table *table, const void *key, uint32_t hash)
{
	for (uint32_t position = hash;; position++) {
		struct table_slot *slot = &table->slots[position & table->slot_mask];
		if (!slot->id)
			return slot;
		if (slot->hash == hash && keys_equal(table, key, table_row(table, slot->id)))
			return slot;
	}
}

static bool index_is_full(size_t slot_count, size_t row_count)
{
	return row_count * 4 >= slot_count * 3;
}

static void grow_index(struct table *table)
{
	size_t old_count = table->slots ? (size_t)table->slot_mask + 1 : 0;
	size_t new_count = MAX(old_count, INITIAL_SLOTS);
	while (index_is_full(new_count, table->count))
		new_count *= 2;

	g_autofree struct table_slot *old_slots = table->slots;
	table->slots = g_new0(struct table_slot, new_count);
	if (table->wants_huge_pages)
		pages_use_huge(table->slots, new_count * sizeof(*table->slots));
	table->slot_mask = new_count - 1;
	for (size_t i = 0; i < old_count; i++) {
		if (!old_slots[i].id)
			continue;
		uint32_t position = old_slots[i].hash;
		while (table->slots[position & table->slot_mask].id)
			position++;
		table->slots[position & table->slot_mask] = old_slots[i];
	}
}

/* The slots of a batch are fetched together, so that their misses in the cache overlap. */
static void index_next_batch(struct table *table)
{
	uint32_t hashes[INDEX_BATCH];
	uint32_t first = MAX(table->indexed, 1), count = MIN(table->count - first, INDEX_BATCH);
	for (uint32_t i = 0; i < count; i++) {
		hashes[i] = key_hash(table, table_row(table, first + i));
		__builtin_prefetch(&table->slots[hashes[i] & table->slot_mask]);
	}
	for (uint32_t i = 0; i < count; i++) {
		struct table_slot *slot = probe(table, table_row(table, first + i), hashes[i]);
		if (!slot->id)
			*slot = (struct table_slot){ .hash = hashes[i], .id = first + i };
	}
	table->indexed = first + count;
}

/* Takes in the rows that were appended since the last lookup, and leaves room for one more. */
static inline void update_index(struct table *table)
{
	if (!table->slots || index_is_full((size_t)table->slot_mask + 1, table->count))
		grow_index(table);
	while (table->indexed < table->count)
		index_next_batch(table);
}

uint32_t table_find(struct table *table, const void *key)
{
	update_index(table);
	return probe(table, key, key_hash(table, key))->id;
}

static inline uint32_t intern_hashed(struct table *table, const void *row, uint32_t hash)
{
	update_index(table);
	struct table_slot *slot = probe(table, row, hash);
	if (!slot->id) {
		*slot = (struct table_slot){ .hash = hash, .id = table_append(table, row) };
		table->indexed = table->count;
	}
	return slot->id;
}

uint32_t table_intern(struct table *table, const void *row)
{
	return intern_hashed(table, row, key_hash(table, row));
}

/* The first row with this hash, or 0. Only its key can tell whether it is the right one. */
static inline uint32_t guess_id(const struct table *table, uint32_t hash)
{
	for (uint32_t position = hash;; position++) {
		const struct table_slot *slot = &table->slots[position & table->slot_mask];
		if (slot->hash == hash || !slot->id)
			return slot->id;
	}
}

/*
 * A row passes three steps, PREFETCH_DISTANCE rows apart, and each fetches what the next one needs.
 * Until the last, `ids` holds its hash.
 */
void table_intern_all(struct table *table, const void *rows, size_t count, uint32_t *ids)
{
	const uint8_t *bytes = rows;
	uint32_t guesses[PREFETCH_DISTANCE] = { 0 };
	update_index(table);
	for (size_t i = 0; i < count + 2 * PREFETCH_DISTANCE; i++) {
		uint32_t *guess = &guesses[i % PREFETCH_DISTANCE];
		if (i >= 2 * PREFETCH_DISTANCE) {
			size_t last = i - 2 * PREFETCH_DISTANCE;
			const uint8_t *row = bytes + last * table->row_size;
			bool is_right = *guess && keys_equal(table, row, table_row(table, *guess));
			ids[last] = is_right ? *guess : intern_hashed(table, row, ids[last]);
		}
		if (i >= PREFETCH_DISTANCE && i - PREFETCH_DISTANCE < count) {
			*guess = guess_id(table, ids[i - PREFETCH_DISTANCE]);
			__builtin_prefetch(table_row(table, *guess));
			__builtin_prefetch((uint8_t *)table_row(table, *guess + 1) - 1);
		}
		if (i < count) {
			ids[i] = key_hash(table, bytes + i * table->row_size);
			__builtin_prefetch(&table->slots[ids[i] & table->slot_mask]);
		}
	}
}
