/* Takes apart the names of functions, as demanglers and other tools write them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Of the part of a function that the compiler moved out of the way. */
#define NAME_COLD_SUFFIX ".cold"

/* A copy with `filling` for the content of each outermost pair of brackets: "()" or "<>". */
char *name_elide(const char *name, const char *brackets, const char *filling);

/* A copy without the parameter list, its qualifiers and a compiler's " [clone .cold]". */
char *name_without_parameters(const char *name);

/* A copy without template arguments too. */
char *name_bare(const char *name);

/* A copy without the return type too, which the names of C++ templates have. */
char *name_shortest(const char *name);

/* Whether `text` is what a compiler appends to its variants of a function: ".constprop.0". */
bool name_is_clone_suffix(const char *text);

/* The length without such a suffix or Rust's hash, which change from build to build. */
size_t name_stable_length(const char *name);
