/*
 * The names of functions that share their code, as after a linker has folded identical ones.
 * Libraries also give one function several spellings, such as write and __libc_write. Those say
 * nothing to a reader, and are left out.
 */
#pragma once

#include "symbols/symbol_table.h"

/*
 * The other names of the function that starts at `start` and is shown as `name`: demangled, sorted
 * and each on a line. NULL if there are none. The caller frees the result.
 */
char *aliases_describe(const struct symbol_table *table, uint64_t start, const char *name);
