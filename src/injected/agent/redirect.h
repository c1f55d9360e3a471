/*
 * Leads libraries to our hooks when the loader would not. One that is opened with RTLD_DEEPBIND
 * looks in its own dependencies first, and one that is opened with dlmopen() sees neither us nor
 * the program's C library.
 *
 * So the symbol tables in which they do look are changed to name our hooks. The loader then binds
 * them as ever, lazily or not and before their constructors run, and no call of dlopen() is
 * wrapped. A symbol only ever names a hook that calls the function which it named before, so each
 * library keeps the allocator that it would have had.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

/*
 * The loader calls calloc() with this size for the versions that a new library needs. It then holds
 * its lock, and has mapped all of the dependencies but bound none.
 */
#define LOADER_VERSION_SIZE 24

/* To be called at that moment. */
void redirect_new_libraries(void);

/* The first library of a namespace, where 0 is the program's. NULL if it has none. */
const struct link_map *redirect_namespace(size_t number);

bool redirect_is_libc(const struct link_map *library);
