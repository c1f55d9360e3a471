/* An image's call-frame information, in memory and indexed. Any thread may search one. */
#pragma once

#include "symbols/function_table.h"
#include "symbols/image_file.h"
#include "unwind/cfi.h"

struct frame_table;

/* Never fails: a file that is malformed or has changed gives an empty table. It takes over `own`,
 * which may be NULL. */
struct frame_table *frame_table_new(const struct image_file *file, struct function_table *own);
struct frame_table *frame_table_ref(struct frame_table *table);
void frame_table_free(struct frame_table *table);
AUTO_DEFINE(frame_table)

bool frame_table_find(const struct frame_table *table, uint64_t address, struct fde *fde);

/* The table of the image's runtime, or NULL. */
const struct function_table *frame_table_own(const struct frame_table *table);

/* Appends the bounds of each FDE and each function of that table, to ranges of ranges.h. */
void frame_table_list(const struct frame_table *table, GArray *ranges);
