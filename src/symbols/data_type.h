/* A type from DWARF, and the names of its parts. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero for an unknown one. It lasts as long as the file that it is from is open. */
struct data_type {
	Dwarf_Die entry;
	uint64_t count; /* of a block that holds several; else 0 */
};

/* The type that an entry's DW_AT_type names. */
struct data_type data_type_of(Dwarf_Die *entry);

/* What it points to; unknown for void and for all but pointers. */
struct data_type data_type_target(struct data_type pointer);

/* Of one element; 0 if it is unknown. */
uint64_t data_type_size(struct data_type type);

bool data_type_has_members(struct data_type type);

/* Such as "struct counter[4]", or NULL. The caller frees it. */
char *data_type_name(struct data_type type);

/*
 * The innermost part that holds the bytes from `start` up to `end`, such as ".slots[2].hits", or
 * the first and the last with " to " between. NULL if there is none. The caller frees it.
 */
char *data_type_field(struct data_type type, uint64_t start, uint64_t end);
