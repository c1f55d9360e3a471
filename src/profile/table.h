/*
 * A growing array of fixed-size rows that can also find a row by its leading bytes, the key.
 * Rows are known by a dense 32-bit id. Row 0 always exists, is all zero and stands for "none".
 *
 * The index is built on the first lookup, so a table that is only appended to and read, as when a
 * file is loaded, never pays for one. Adding a row may move all rows: keep ids, not pointers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_slot {
	uint32_t hash;
	uint32_t id;
};

struct table {
	uint8_t *rows;
	uint32_t count; /* includes row 0 */
	uint32_t capacity;
	uint32_t row_size;
	uint32_t key_size; /* a multiple of 8, with no padding inside */
	struct table_slot *slots;
	uint32_t slot_mask;
	uint32_t indexed;      /* rows below this id are in the index */
	bool wants_huge_pages; /* for a table that is large, short-lived and used at random */
};

#define table_for_each(id, table) for (uint32_t id = 1; (id) < (table)->count; (id)++)

void table_init(struct table *table, size_t row_size, size_t key_size);
void table_deinit(struct table *table);

static inline void *table_row(const struct table *table, uint32_t id)
{
	return table->rows + (size_t)id * table->row_size;
}

uint32_t table_append(struct table *table, const void *row);

/* The id of the first row with this key, or 0. */
uint32_t table_find(struct table *table, const void *key);

/* The id of the first row with the same key as `row`, which is appended if there is none. */
uint32_t table_intern(struct table *table, const void *row);

/* table_intern() for an array of rows. Far quicker on a large table, as cache misses overlap. */
void table_intern_all(struct table *table, const void *rows, size_t count, uint32_t *ids);

/* Frees the index until the next lookup. Needed after a key was changed in place. */
void table_drop_index(struct table *table);
