/*
 * A table in an image that a language's runtime unwinds by, and that has names and lines as well.
 * Where it covers an address it comes before DWARF and symbols. runtimes/ has the readers, each of
 * which starts its own struct with this one. Any thread may search a table.
 */
#pragma once

#include <glib.h>

#include "unwind/rule.h"

struct table_function {
	const char *name;
	uint64_t start;
	uint64_t end;
	size_t record; /* the reader's own */
};

struct function_table {
	bool (*find)(const struct function_table *table, uint64_t address,
		     struct table_function *function);
	/* Appends each function to ranges of ranges.h. */
	void (*list)(const struct function_table *table, GArray *ranges);
	/* A function that switches stacks counts as an entry, like that of a coroutine. */
	struct unwind_rule (*rule)(const struct function_table *table,
				   const struct table_function *function, uint64_t address);
	/* Appends each struct source_frame, from the outermost. Its text lasts as the table does.
	 */
	void (*add_frames)(const struct function_table *table,
			   const struct table_function *function, uint64_t address, GArray *frames);
	void (*free)(struct function_table *table);
};

/* `table` may be NULL. */
static inline bool function_table_find(const struct function_table *table, uint64_t address,
				       struct table_function *function)
{
	return table && table->find(table, address, function);
}
