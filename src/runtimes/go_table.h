/* The table that Go's runtime unwinds by, from Go 1.18 on. Stripping leaves it in. */
#pragma once

#include "symbols/function_table.h"
#include "symbols/image_file.h"

/* NULL for any other file. */
struct function_table *go_table_new(const struct image_file *file);
