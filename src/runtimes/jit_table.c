#include "runtimes/jit_table.h"

#include <string.h>

/* An entry is listed in each cell that it touches, at the level where those are at most 17. */
#define FIRST_CELL_BITS 8
#define LEVEL_BITS 4
#define LEVEL_COUNT 6
#define MAX_ANCESTORS 64
#define MAX_STEPS 100000

struct link {
	uint32_t entry;
	uint32_t previous; /* in the same cell; links count from 1 */
};

struct jit_table {
	struct jit_table *parent;
	int64_t forked_at;
	unsigned depth;
	GPtrArray *entries;
	GArray *links;
	GHashTable *cells; /* from a key to the last link */
	GHashTable *definitions;
	GStringChunk *names;
	size_t name_bytes;
	unsigned used_levels;
	int64_t full_since;
};

struct jit_table *jit_table_new(struct jit_table *parent, int64_t time)
{
	struct jit_table *table = g_rc_box_new(struct jit_table);
	parent = parent && parent->depth < MAX_ANCESTORS ? g_rc_box_acquire(parent) : NULL;
	*table = (struct jit_table){ parent,
				     time,
				     parent ? parent->depth + 1 : 0,
				     g_ptr_array_new_with_free_func(g_free),
				     g_array_new(false, false, sizeof(struct link)),
				     g_hash_table_new(NULL, NULL),
				     g_hash_table_new(NULL, NULL),
				     g_string_chunk_new(4096),
				     .full_since = INT64_MAX };
	return table;
}

static void clear_table(void *pointer)
{
	struct jit_table *table = pointer;
	g_clear_pointer(&table->parent, jit_table_free);
	g_ptr_array_unref(table->entries);
	g_array_unref(table->links);
	g_hash_table_unref(table->cells);
	g_hash_table_unref(table->definitions);
	g_string_chunk_free(table->names);
}

void jit_table_free(struct jit_table *table)
{
	g_rc_box_release_full(table, clear_table);
}

bool jit_table_is_full(const struct jit_table *table)
{
	return table->entries->len + g_hash_table_size(table->definitions) >= JIT_MAX_ENTRIES ||
	       table->name_bytes >= JIT_MAX_NAME_BYTES;
}

static const char *keep_name(struct jit_table *table, const char *name)
{
	table->name_bytes += strlen(name) + 1;
	return g_string_chunk_insert(table->names, name);
}

static uint64_t cell_of(uint64_t address, unsigned level)
{
	return address >> (FIRST_CELL_BITS + level * LEVEL_BITS);
}

static void *key_of(uint64_t cell, unsigned level)
{
	return GSIZE_TO_POINTER(cell * LEVEL_COUNT + level);
}

void jit_table_add(struct jit_table *table, uint64_t start, uint64_t size, const char *name,
		   int64_t time)
{
	if (jit_table_is_full(table))
		table->full_since = MIN(table->full_since, time);
	if (!size || size > JIT_MAX_CODE_SIZE || start + size < start || jit_table_is_full(table))
		return;
	struct jit_entry entry = { start, start + size, time, INT64_MAX,
				   .name = keep_name(table, name) };
	g_ptr_array_add(table->entries, g_memdup2(&entry, sizeof(entry)));
	unsigned level = 0;
	while (cell_of(size - 1, level + 1))
		level++;
	table->used_levels |= 1 << level;
	for (uint64_t cell = cell_of(start, level); cell <= cell_of(entry.end - 1, level); cell++) {
		struct link link = { table->entries->len,
				     GPOINTER_TO_UINT(g_hash_table_lookup(table->cells,
									  key_of(cell, level))) };
		g_hash_table_insert(table->cells, key_of(cell, level),
				    GUINT_TO_POINTER(g_array_append_val(table->links, link)->len));
	}
}

/* Entries count from 1. */
static uint32_t find_at_level(const struct jit_table *table, unsigned level, uint64_t address,
			      int64_t time)
{
	uint32_t next = GPOINTER_TO_UINT(
		g_hash_table_lookup(table->cells, key_of(cell_of(address, level), level)));
	for (int steps = 0; next && steps < MAX_STEPS; steps++) {
		struct link link = g_array_index(table->links, struct link, next - 1);
		const struct jit_entry *entry = table->entries->pdata[link.entry - 1];
		if (address >= entry->start && address < entry->end && entry->from <= time)
			return link.entry;
		next = link.previous;
	}
	return 0;
}

struct jit_entry *jit_table_find(const struct jit_table *table, uint64_t address, int64_t time)
{
	if (time >= table->full_since)
		return NULL;
	uint32_t latest = 0;
	for (unsigned level = 0; level < LEVEL_COUNT; level++) {
		uint32_t found = table->used_levels >> level & 1
					 ? find_at_level(table, level, address, time)
					 : 0;
		latest = MAX(latest, found);
	}
	if (!latest)
		return table->parent ? jit_table_find(table->parent, address, table->forked_at)
				     : NULL;
	struct jit_entry *entry = table->entries->pdata[latest - 1];
	return time < entry->until ? entry : NULL;
}

const struct jit_entry *jit_table_entry(const struct jit_table *table, size_t index)
{
	return index < table->entries->len ? table->entries->pdata[index] : NULL;
}

void jit_table_move(struct jit_table *table, uint64_t from, uint64_t to, uint64_t size,
		    int64_t time)
{
	struct jit_entry *old = jit_table_find(table, from, time);
	if (!old)
		return;
	/* An inherited one stays where it is for the parent. */
	if (old->from >= table->forked_at)
		old->until = time;
	jit_table_add(table, to, size, old->name, time);
}

void jit_table_define(struct jit_table *table, uint64_t number, const char *name)
{
	if (!jit_table_is_full(table) && g_strcmp0(name, jit_table_definition(table, number)))
		g_hash_table_insert(table->definitions, GSIZE_TO_POINTER(number),
				    (void *)keep_name(table, name));
}

const char *jit_table_definition(const struct jit_table *table, uint64_t number)
{
	return g_hash_table_lookup(table->definitions, GSIZE_TO_POINTER(number));
}
