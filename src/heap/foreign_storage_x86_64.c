#include "heap/foreign_storage.h"

#include <elf.h>
#include <string.h>

#include "heap/target_memory.h"
#include "os/proc_files.h"
#include "os/proc_maps.h"

#define MAX_SEGMENTS 32
#define MAX_TABLE_SIZE (16 << 20)
#define AGENT_FILE_NAME "tally-agent"

/* As it lies in the target's memory. */
struct library {
	pid_t pid;
	uint64_t base;
	Elf64_Phdr variables;
	Elf64_Phdr storage;
	Elf64_Phdr dynamic;
};

static bool read_segments(struct library *library)
{
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];
	if (!proc_files_read_memory(library->pid, library->base, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_DYN ||
	    header.e_phnum > MAX_SEGMENTS ||
	    !proc_files_read_memory(library->pid, library->base + header.e_phoff, segments,
				    header.e_phnum * sizeof(*segments)))
		return false;
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W)
			library->variables = segments[i];
		else if (segments[i].p_type == PT_TLS)
			library->storage = segments[i];
		else if (segments[i].p_type == PT_DYNAMIC)
			library->dynamic = segments[i];
	}
	return library->variables.p_memsz;
}

/* Returns 0 if there is none. The loader has added the base to those that are addresses. */
static uint64_t dynamic_value(const struct library *library, int64_t tag)
{
	Elf64_Dyn entry;
	uint64_t table = library->base + library->dynamic.p_vaddr;
	for (uint64_t at = 0;
	     at < MIN(library->dynamic.p_memsz, TARGET_PAGE_SIZE) &&
	     proc_files_read_memory(library->pid, table + at, &entry, sizeof(entry));
	     at += sizeof(entry)) {
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	}
	return 0;
}

/*
 * Gives the distance from a thread pointer to the library's storage, or 0. An allocator cannot wait
 * for storage to be allocated, so it has the loader put such distances into its offset table.
 */
static uint64_t storage_offset(const struct library *library)
{
	size_t size = MIN(dynamic_value(library, DT_RELASZ), MAX_TABLE_SIZE);
	g_autofree Elf64_Rela *relocations = g_malloc(size);
	if (!proc_files_read_memory(library->pid, dynamic_value(library, DT_RELA), relocations,
				    size))
		return 0;
	uint64_t symbols = dynamic_value(library, DT_SYMTAB);
	for (size_t i = 0; i < size / sizeof(*relocations); i++) {
		const Elf64_Rela *relocation = &relocations[i];
		uint64_t index = ELF64_R_SYM(relocation->r_info), offset;
		Elf64_Sym symbol;
		if (ELF64_R_TYPE(relocation->r_info) == R_X86_64_TPOFF64 &&
		    proc_files_read_memory(library->pid, symbols + index * sizeof(symbol), &symbol,
					   sizeof(symbol)) &&
		    (!index || symbol.st_shndx != SHN_UNDEF) &&
		    proc_files_read_memory(library->pid, library->base + relocation->r_offset,
					   &offset, sizeof(offset)))
			return offset - symbol.st_value - relocation->r_addend;
	}
	return 0;
}

static bool is_root(const struct agent_process *process, uint64_t address)
{
	for (size_t i = 0; i < process->roots->len; i++) {
		if (g_array_index(process->roots, struct agent_root_record, i).start == address)
			return true;
	}
	return false;
}

struct visit {
	struct foreign_storage *storage;
	const struct agent_process *process;
};

static void add_if_foreign(void *context, const struct proc_mapping *mapping)
{
	const struct visit *visit = context;
	struct library library = { .pid = visit->process->pid, .base = mapping->start };
	/* A file that is mapped only to be read has no symbols at their addresses. */
	if (!mapping->inode || mapping->offset || mapping->is_shared || !read_segments(&library) ||
	    is_root(visit->process, library.base + library.variables.p_vaddr) ||
	    dynamic_value(&library, DT_SYMTAB) < library.base)
		return;
	visit->storage->has_allocator |= !strstr(mapping->path, AGENT_FILE_NAME);
	uint64_t offset = storage_offset(&library);
	struct target_range range = { .start = offset, .end = offset + library.storage.p_memsz };
	if (offset)
		g_array_append_val(visit->storage->offsets, range);
}

static int by_start(const void *left_pointer, const void *right_pointer)
{
	const struct target_range *left = left_pointer;
	const struct target_range *right = right_pointer;
	return (left->start > right->start) - (left->start < right->start);
}

void foreign_storage_init(struct foreign_storage *storage, const struct agent_process *process)
{
	*storage = (struct foreign_storage){ .offsets = g_array_new(false, false,
								    sizeof(struct target_range)) };
	proc_maps_visit(process->pid, PROC_MAPS_LAYOUT, add_if_foreign,
			&(struct visit){ .storage = storage, .process = process });
	g_array_sort(storage->offsets, by_start);
}

void foreign_storage_deinit(struct foreign_storage *storage)
{
	g_clear_pointer(&storage->offsets, g_array_unref);
}
