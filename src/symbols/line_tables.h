/* The lines and source files of a file's DWARF units, in a fraction of the memory of libdw's. */
#pragma once

#include <elfutils/libdw.h>
#include <stdint.h>

/* `shared` is the file that `dwarf` refers to, or NULL. Both must outlive the tables. */
struct line_tables *line_tables_new(Dwarf *dwarf, Dwarf *shared);
void line_tables_free(struct line_tables *tables);

/* The path of a unit's file of that number, or NULL. It lives as long as the tables. */
const char *line_tables_file(struct line_tables *tables, Dwarf_Die *unit, uint64_t number);

/*
 * The same for the file that an address comes from. `line` is 0 if there is none. `*same_until` is
 * lowered to the next row's address.
 */
const char *line_tables_find(struct line_tables *tables, Dwarf_Die *unit, uint64_t address,
			     uint32_t *line, uint64_t *same_until);
