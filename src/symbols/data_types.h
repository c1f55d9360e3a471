/* Finds the types of one image's data in its DWARF. Addresses are the image's unless on a stack. */
#pragma once

#include "symbols/data_type.h"
#include "symbols/debug_file.h"

struct data_types;

/* NULL if neither the file nor a separate one has DWARF. For `root`, see debug_file.h. */
struct data_types *data_types_new(struct image_file *file, const struct debug_search *search,
				  const char *root);
void data_types_free(struct data_types *types);

/* Of the variable that starts at `address`. */
struct data_type data_types_of_global(struct data_types *types, uint64_t address);

/*
 * A block has no type, but the pointer that it is first kept in has. `*is_passed_on` tells that the
 * function which is returned to gives the block to its caller untyped.
 */
struct data_type data_types_of_block(struct data_types *types, uint64_t returns_to, uint64_t size,
				     bool *is_passed_on);

struct local_variable {
	const char *name;
	uint64_t start, size;
	struct data_type type;
};

/* The one around `address`, in a frame that stands at `pc`. */
bool data_types_find_local(struct data_types *types, uint64_t pc, uint64_t sp, uint64_t cfa,
			   uint64_t address, struct local_variable *found);
