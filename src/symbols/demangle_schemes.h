/*
 * The manglings of D, OCaml, Fortran and Ada. Each function gives a name that the caller frees, or
 * NULL for a symbol that does not follow its scheme to the letter.
 */
#pragma once

#include <stdbool.h>

char *demangle_d(const char *symbol);
char *demangle_ocaml(const char *symbol);
char *demangle_fortran(const char *symbol);

/* C's foo__bar follows this scheme too, so the caller must know that the symbol is Ada's. */
char *demangle_ada(const char *symbol);

/* Whether it starts as only GNAT's symbols do: of a main program, the binder or the library. */
bool demangle_is_surely_ada(const char *symbol);
