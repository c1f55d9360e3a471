/* An image's call-frame information, in memory and indexed. Any thread may search one. */
#pragma once

#include "symbols/go_table.h"
#include "unwind/cfi.h"

struct frame_table;

/* Never fails: a file that is malformed or has changed gives an empty table. */
struct frame_table *frame_table_new(const struct image_file *file);
struct frame_table *frame_table_ref(struct frame_table *table);
void frame_table_free(struct frame_table *table);
AUTO_DEFINE(frame_table)

bool frame_table_is_empty(const struct frame_table *table);
bool frame_table_find(const struct frame_table *table, uint64_t address, struct fde *fde);

/* NULL unless it is a Go program. */
const struct go_table *frame_table_go(const struct frame_table *table);

/* Appends the bounds of each FDE, to ranges of ranges.h. */
void frame_table_list(const struct frame_table *table, GArray *ranges);
