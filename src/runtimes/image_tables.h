/* What the runtimes that are compiled into an image add to its call-frame information. */
#pragma once

#include "symbols/frame_table.h"

/* frame_table_new(), with the table of the image's runtime if it has one. */
struct frame_table *image_tables_open(const struct image_file *file);

/* Whether a runtime without such a table plants this return address at the bottom of its stacks. */
bool image_tables_is_planted_return(const struct image_file *file, uint64_t address);
