#include "injected/agent/exports.h"

#include <string.h>
#include <sys/mman.h>

#include "injected/shared/system.h"

/* A GNU hash table starts with these words. Its filter, its buckets and its chains follow. */
enum {
	BUCKET_COUNT,
	FIRST_HASHED,
	FILTER_WORDS,
	FILTER_SHIFT,
	HEADER_SIZE
};

#define ENDS_CHAIN 1

bool exports_open(const struct link_map *library, struct exports *exports)
{
	*exports = (struct exports){ .base = library->l_addr };
	for (const Elf64_Dyn *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		/* The loader adds the base to these only where it can write. */
		uint64_t address = entry->d_un.d_ptr;
		address += address < exports->base ? exports->base : 0;
		if (entry->d_tag == DT_SYMTAB)
			exports->symbols = (Elf64_Sym *)address;
		else if (entry->d_tag == DT_STRTAB)
			exports->names = (const char *)address;
		else if (entry->d_tag == DT_GNU_HASH)
			exports->hash_table = (const uint32_t *)address;
	}
	return exports->symbols && exports->names && exports->hash_table &&
	       exports->hash_table[BUCKET_COUNT];
}

static const uint32_t *buckets_of(const struct exports *exports)
{
	const uint32_t *table = exports->hash_table;
	return (const uint32_t *)((const uint64_t *)(table + HEADER_SIZE) + table[FILTER_WORDS]);
}

/* The number of the next symbol in the same bucket, or 0. */
static uint32_t next_in_chain(const struct exports *exports, uint32_t number)
{
	const uint32_t *chains = buckets_of(exports) + exports->hash_table[BUCKET_COUNT];
	return chains[number - exports->hash_table[FIRST_HASHED]] & ENDS_CHAIN ? 0 : number + 1;
}

Elf64_Sym *exports_find(const struct exports *exports, const char *name, const Elf64_Sym *previous)
{
	uint32_t hash = 5381;
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	uint32_t number = previous ? next_in_chain(exports, previous - exports->symbols)
				   : buckets_of(exports)[hash % exports->hash_table[BUCKET_COUNT]];
	for (; number; number = next_in_chain(exports, number)) {
		Elf64_Sym *symbol = &exports->symbols[number];
		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
		    !strcmp(exports->names + symbol->st_name, name))
			return symbol;
	}
	return NULL;
}

void exports_count(const struct exports *exports, uint32_t *first, uint32_t *end)
{
	uint32_t last = 0;
	for (uint32_t i = 0; i < exports->hash_table[BUCKET_COUNT]; i++)
		last = buckets_of(exports)[i] > last ? buckets_of(exports)[i] : last;
	while (last && next_in_chain(exports, last))
		last++;
	*first = exports->hash_table[FIRST_HASHED];
	*end = last + 1;
}

bool exports_set_writable(const struct exports *exports, bool is_writable)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)exports->base;
	if (!system_can_read(exports->base) || memcmp(header, ELFMAG, SELFMAG) != 0)
		return false;
	const Elf64_Phdr *segments = (const Elf64_Phdr *)(exports->base + header->e_phoff);
	for (const Elf64_Phdr *segment = segments; segment < segments + header->e_phnum;
	     segment++) {
		uint64_t start = exports->base + segment->p_vaddr;
		if (segment->p_type != PT_LOAD ||
		    (uint64_t)exports->symbols - start >= segment->p_memsz)
			continue;
		uint64_t end = start + segment->p_memsz;
		/* The code beside the table keeps its own protection, such as that of its branches.
		 */
		if (segment->p_flags & PF_X) {
			uint32_t first, count;
			exports_count(exports, &first, &count);
			start = (uint64_t)exports->symbols;
			end = (uint64_t)(exports->symbols + count);
		}
		int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0) |
				 (is_writable ? PROT_WRITE : 0);
		return segment->p_flags & PF_W ||
		       !system_call(mprotect, page_start(start), page_end(end) - page_start(start),
				    protection);
	}
	return false;
}
