/* Turns a linker's symbol into the name of a function as its author knows it. */
#pragma once

#include <stdbool.h>

/* Whether `symbol` is mangled, as far as it tells by itself. */
bool demangle_applies(const char *symbol);

/* A mangled symbol without the suffixes that demangle() drops; NULL for any other. */
char *demangle_linkage_name(const char *symbol);

/* The same for a symbol that has been given `name`, which shows whether it was Ada's. */
char *demangle_linkage_name_of(const char *symbol, const char *name);

/*
 * Demangles C++, Rust, D, OCaml and Fortran, and drops "@VERSION" and the suffixes of a compiler's
 * clones (".cold", ".constprop.0"), so that all parts of a function share one name. Any other
 * symbol, and one whose name would be absurdly long, comes back as it is. The caller frees the
 * result.
 */
char *demangle(const char *symbol);

/* Most of Ada's symbols look like C's foo__bar, so it takes other evidence to demangle them. */
char *demangle_knowing(const char *symbol, bool is_ada);
