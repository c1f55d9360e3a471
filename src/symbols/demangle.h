/* Turns a linker's symbol into the name of a function as its author knows it. */
#pragma once

#include <stdbool.h>

/* Whether `symbol` looks like a mangled C++ or Rust name. */
bool demangle_applies(const char *symbol);

/* A mangled symbol without the suffixes that demangle() drops; NULL for any other. */
char *demangle_linkage_name(const char *symbol);

/*
 * Demangles C++ and Rust, and drops "@VERSION" and the suffixes of a compiler's clones (".cold",
 * ".constprop.0"), so that all parts of a function share one name. Any other symbol, and one whose
 * name would be absurdly long, comes back as it is. The caller frees the result.
 */
char *demangle(const char *symbol);
