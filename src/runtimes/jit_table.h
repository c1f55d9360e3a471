/* All code that a process has said it generated, with the time from which each piece stood there.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "os/cleanup.h"

#define JIT_MAX_ENTRIES (4 << 20)
#define JIT_MAX_NAME_BYTES (256 << 20)
#define JIT_MAX_CODE_SIZE (UINT64_C(1) << 32)

struct jit_entry {
	uint64_t start;
	uint64_t end;
	int64_t from;
	int64_t until; /* when it moved away */
	const char *name;
	uint32_t frame; /* for the user of the table; 0 at first */
};

/* Counted by reference. That of a forked child goes on from its parent's as it was at `time`. */
struct jit_table;
struct jit_table *jit_table_new(struct jit_table *parent, int64_t time);
void jit_table_free(struct jit_table *table);
AUTO_DEFINE(jit_table)

/* A later entry replaces what it covers. */
void jit_table_add(struct jit_table *table, uint64_t start, uint64_t size, const char *name,
		   int64_t time);
void jit_table_move(struct jit_table *table, uint64_t from, uint64_t to, uint64_t size,
		    int64_t time);

/* The result stays at its address as long as the table lives. */
struct jit_entry *jit_table_find(const struct jit_table *table, uint64_t address, int64_t time);

/* Its own entries, in the order in which they came; NULL past the last. */
const struct jit_entry *jit_table_entry(const struct jit_table *table, size_t index);

/* Names that entries refer to by number; see jit_names.h. */
void jit_table_define(struct jit_table *table, uint64_t number, const char *name);
const char *jit_table_definition(const struct jit_table *table, uint64_t number);

/* Whether it has reached a limit, after which it knows nothing. */
bool jit_table_is_full(const struct jit_table *table);
