/*
 * The table that Go's runtime unwinds by, from Go 1.18 on. Stripping leaves it in, and it has
 * names, lines and inlined calls as well. Any thread may search one.
 */
#pragma once

#include "symbols/image_file.h"
#include "unwind/rule.h"

struct go_function {
	const char *name;
	uint64_t start;
	uint64_t end;
	size_t record;
};

struct go_table;

/* NULL for any other file. */
struct go_table *go_table_new(const struct image_file *file, Elf *elf);
void go_table_free(struct go_table *table);

/* `table` may be NULL. */
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* Appends each function to ranges of ranges.h. `table` may be NULL. */
void go_table_list(const struct go_table *table, GArray *ranges);

/* A function that switches stacks counts as an entry, like that of a coroutine. */
struct unwind_rule go_table_rule(const struct go_table *table, const struct go_function *function,
				 uint64_t address);

/* Appends each struct source_frame, from the outermost. Its text lasts as long as the table. */
void go_table_add_frames(const struct go_table *table, const struct go_function *function,
			 uint64_t address, GArray *frames);
