/* Finds where Go's linker has put its tables, without symbols. */
#pragma once

#include "symbols/image_file.h"

#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1
#define GO_MODULE_WORDS 48

struct go_layout {
	uint64_t table;
	uint64_t table_size; /* at most */
	uint64_t
		module[GO_MODULE_WORDS]; /* the runtime's own description; zeros if none is found */
};

bool go_layout_find(const struct image_file *file, Elf *elf, struct go_layout *layout);
