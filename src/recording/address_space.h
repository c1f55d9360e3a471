/* The executable mappings of one process. A new mapping replaces whatever it covers. */
#pragma once

#include "recording/modules.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset; /* in the file */
	struct module *module;
};

/* What is added to the addresses of its file, which must be loaded. */
uint64_t mapping_bias(const struct mapping *mapping);

struct address_space {
	GArray *mappings; /* in order, without overlaps */
	size_t last_found;
	uint64_t version; /* no other state of any address space has the same */
};

/* Starts as a copy of `parent`, or empty if that is NULL. */
void address_space_init(struct address_space *space, const struct address_space *parent);
void address_space_deinit(struct address_space *space);

void address_space_clear(struct address_space *space);
void address_space_add(struct address_space *space, struct mapping mapping);
const struct mapping *address_space_find(struct address_space *space, uint64_t address);

/* The first mapping of a file that overlaps this range, or NULL. */
const struct mapping *address_space_find_file(const struct address_space *space, uint64_t start,
					      uint64_t end);
