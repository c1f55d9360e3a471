/* The functions that a loaded library offers to the loader. This takes no lock. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct exports {
	uint64_t base;
	Elf64_Sym *symbols;
	const char *names;
	const uint32_t *hash_table;
};

/* The library need not be relocated yet. Fails if it has no GNU hash table. */
bool exports_open(const struct link_map *library, struct exports *exports);

/* The first version of a function, or the next after `previous`; NULL if there is no more. */
Elf64_Sym *exports_find(const struct exports *exports, const char *name, const Elf64_Sym *previous);

/* The functions, and some other symbols, are numbered from `first` to before `end`. */
void exports_count(const struct exports *exports, uint32_t *first, uint32_t *end);

static inline void *exports_address(const struct exports *exports, const Elf64_Sym *symbol)
{
	return symbol ? (void *)(exports->base + symbol->st_value) : NULL;
}

/* Makes the symbols writable, or as they were. Fails if the kernel forbids it. */
bool exports_set_writable(const struct exports *exports, bool is_writable);
