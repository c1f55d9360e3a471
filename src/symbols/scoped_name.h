/*
 * GCC gives no symbol to an inlined lambda, nor to a template that is instantiated for one, and
 * calls them just "operator()" or "sort<...>". Their scopes follow from their place in the DWARF.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Whether a function that has this name and no symbol is such a one. */
bool scoped_name_applies(Dwarf_Die *function, const char *name);

/* The entry that stands in the function's own scope, and is one for all its inlined calls. */
Dwarf_Die scoped_name_declaration(Dwarf_Die entry);

/* The entry that says where it is defined: its own, or for a lambda that of its class. */
Dwarf_Die scoped_name_definition(Dwarf_Die function);

/* As in "load(int)::{lambda#2}::operator()". A function's lambdas count in the source's order. */
char *scoped_name(Dwarf_Die *function);
