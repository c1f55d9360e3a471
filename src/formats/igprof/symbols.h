/*
 * Looks up the linker's symbols in a profile's images, where those are on this machine. IgProf's
 * dumps hold mangled names, and only those of exported functions.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/symbol_table.h"

struct igprof_symbols;
struct igprof_symbols *igprof_symbols_new(struct profile *profile);
void igprof_symbols_free(struct igprof_symbols *symbols);
AUTO_DEFINE(igprof_symbols)

/* The image's file; NULL if it is missing or has another build id. */
const struct image_file *igprof_symbols_file(struct igprof_symbols *symbols, uint32_t image);

/* A dump's offsets count from this address, which is 0 unless a program has a fixed place. */
uint64_t igprof_symbols_base(struct igprof_symbols *symbols, uint32_t image);

/* Searches the image, and then its separate debug file. */
bool igprof_symbols_find(struct igprof_symbols *symbols, uint32_t image, uint64_t address,
			 struct symbol *symbol);

/*
 * A dump has no build ids, but its return addresses must follow calls. Forgets each file in which
 * they do not, and adds a warning to the profile.
 */
void igprof_symbols_drop_changed(struct igprof_symbols *symbols);
