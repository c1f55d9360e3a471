#include "heap/loaded_images.h"

#include <elf.h>
#include <string.h>
#include <sys/mman.h>

#include "heap/processor.h"
#include "os/proc_files.h"

#define MAX_SEGMENTS 64
#define MAX_DYNAMIC_SIZE 4096
#define MAX_TABLE_SIZE (16 << 20)

struct loaded_image {
	pid_t pid;
	uint64_t bias;
	size_t segment_count;
	Elf64_Phdr segments[MAX_SEGMENTS];
};

/* One of no size if there is none. */
static Elf64_Phdr find_segment(const struct loaded_image *image, uint32_t type, uint32_t flags)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		if (image->segments[i].p_type == type &&
		    (image->segments[i].p_flags & flags) == flags)
			return image->segments[i];
	}
	return (Elf64_Phdr){ 0 };
}

/* Fails also for a file that is mapped only to be read. */
static bool read_image(const struct search_space *space, uint64_t start, struct loaded_image *image)
{
	Elf64_Ehdr header;
	image->pid = space->memory.pid;
	if (!proc_files_read_memory(image->pid, start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum > MAX_SEGMENTS ||
	    !proc_files_read_memory(image->pid, start + header.e_phoff, image->segments,
				    header.e_phnum * sizeof(*image->segments)))
		return false;
	image->segment_count = header.e_phnum;
	Elf64_Phdr first = find_segment(image, PT_LOAD, 0);
	Elf64_Phdr code = find_segment(image, PT_LOAD, PF_X);
	image->bias = start - (first.p_vaddr - first.p_offset);
	return first.p_memsz && (header.e_type == ET_DYN || !image->bias) &&
	       (!code.p_memsz ||
		search_space_mapping(space, image->bias + code.p_vaddr)->protection & PROT_EXEC);
}

/* Returns 0 if there is none. */
static uint64_t dynamic_value(const struct loaded_image *image, int64_t tag)
{
	Elf64_Phdr table = find_segment(image, PT_DYNAMIC, 0);
	Elf64_Dyn entry;
	for (uint64_t at = 0; at < MIN(table.p_memsz, MAX_DYNAMIC_SIZE) &&
			      proc_files_read_memory(image->pid, image->bias + table.p_vaddr + at,
						     &entry, sizeof(entry));
	     at += sizeof(entry)) {
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	}
	return 0;
}

/* glibc's loader has added the bias already, and musl's has not. */
static uint64_t dynamic_address(const struct loaded_image *image, int64_t tag)
{
	uint64_t value = dynamic_value(image, tag);
	return value < image->bias ? image->bias + value : value;
}

/*
 * Gives the distance from a thread pointer to the library's storage, or 0. An allocator cannot wait
 * for storage to be allocated, so it has the loader put such distances into its offset table.
 */
static uint64_t storage_offset(const struct loaded_image *image)
{
	size_t size = MIN(dynamic_value(image, DT_RELASZ), MAX_TABLE_SIZE);
	g_autofree Elf64_Rela *relocations = g_malloc(size);
	if (!proc_files_read_memory(image->pid, dynamic_address(image, DT_RELA), relocations, size))
		return 0;
	uint64_t symbols = dynamic_address(image, DT_SYMTAB);
	for (size_t i = 0; i < size / sizeof(*relocations); i++) {
		const Elf64_Rela *relocation = &relocations[i];
		uint64_t index = ELF64_R_SYM(relocation->r_info), offset;
		Elf64_Sym symbol;
		if (ELF64_R_TYPE(relocation->r_info) == processor.storage_relocation &&
		    proc_files_read_memory(image->pid, symbols + index * sizeof(symbol), &symbol,
					   sizeof(symbol)) &&
		    (!index || symbol.st_shndx != SHN_UNDEF) &&
		    proc_files_read_memory(image->pid, image->bias + relocation->r_offset, &offset,
					   sizeof(offset)))
			return offset - symbol.st_value - relocation->r_addend;
	}
	return 0;
}

/* Such a library keeps pointers to blocks that it has handed out, and none of the program's. */
static bool is_allocator(const struct search_mapping *mapping, const struct agent_process *process)
{
	return mapping->range.start == process->memory->allocator.start ||
	       g_str_has_prefix(mapping->name, "libjemalloc") ||
	       g_str_has_prefix(mapping->name, "libtcmalloc") ||
	       g_str_has_prefix(mapping->name, "libmimalloc");
}

static void add_variables(const struct loaded_image *image, GArray *all, GArray *initialized)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		uint64_t start = image->bias + segment->p_vaddr;
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		target_ranges_add(all, start, start + segment->p_memsz);
		if (initialized)
			target_ranges_add(initialized, start, start + segment->p_filesz);
	}
}

static void add_allocator(struct loaded_images *images, const struct loaded_image *image)
{
	add_variables(image, images->allocator_variables, NULL);
	uint64_t offset = storage_offset(image);
	if (offset)
		target_ranges_add(images->allocator_storages, offset,
				  offset + find_segment(image, PT_TLS, 0).p_memsz);
}

void loaded_images_init(struct loaded_images *images, const struct search_space *space,
			const struct agent_process *process)
{
	*images = (struct loaded_images){
		.variables = g_array_new(false, false, sizeof(struct target_range)),
		.initialized = g_array_new(false, false, sizeof(struct target_range)),
		.allocator_variables = g_array_new(false, false, sizeof(struct target_range)),
		.allocator_storages = g_array_new(false, false, sizeof(struct target_range)),
	};
	for (size_t i = 0; i < space->mappings->len; i++) {
		const struct search_mapping *mapping =
			&g_array_index(space->mappings, struct search_mapping, i);
		/* Some programs move their code, with its header, to anonymous huge pages. */
		bool may_be_image = mapping->is_at_file_start ||
				    (mapping->is_anonymous && mapping->protection & PROT_EXEC);
		struct loaded_image image;
		if (!may_be_image || mapping->is_shared ||
		    !read_image(space, mapping->range.start, &image))
			continue;
		Elf64_Phdr storage = find_segment(&image, PT_TLS, 0);
		images->storage_size += (uint32_t)(storage.p_memsz + storage.p_align);
		images->has_musl_loader |= g_str_has_prefix(mapping->name, "ld-musl") ||
					   g_str_equal(mapping->name, "libc.so");
		if (is_allocator(mapping, process))
			add_allocator(images, &image);
		else if (mapping->range.start != process->agent.start)
			add_variables(&image, images->variables, images->initialized);
	}
}

void loaded_images_deinit(struct loaded_images *images)
{
	g_clear_pointer(&images->variables, g_array_unref);
	g_clear_pointer(&images->initialized, g_array_unref);
	g_clear_pointer(&images->allocator_variables, g_array_unref);
	g_clear_pointer(&images->allocator_storages, g_array_unref);
}
