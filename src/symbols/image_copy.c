#include "symbols/image_copy.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/proc_files.h"

#define MAX_PROGRAM_HEADERS 64
#define MAX_HASH_BUCKETS (1 << 20)
#define MAX_HASH_CHAIN 4096
#define MAX_DYNAMIC_ENTRIES 512
#define PIECE_SIZE (256 << 10)
#define COMPARED_SIZE (64 << 10)

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr programs[MAX_PROGRAM_HEADERS];
};

static bool read_source(struct image_source source, uint64_t offset, void *bytes, size_t size)
{
	if (source.size && (offset > source.size || size > source.size - offset))
		return false;
	if (source.pid)
		return proc_files_read_memory(source.pid, source.start + offset, bytes, size);
	return pread(source.fd, bytes, size, (off_t)(source.start + offset)) == (ssize_t)size;
}

static bool read_headers(struct image_source source, struct headers *headers)
{
	const Elf64_Ehdr *file = &headers->file;
	return read_source(source, 0, &headers->file, sizeof(*file)) &&
	       !memcmp(file->e_ident, ELFMAG, SELFMAG) && file->e_ident[EI_CLASS] == ELFCLASS64 &&
	       file->e_phentsize == sizeof(Elf64_Phdr) && file->e_phnum <= MAX_PROGRAM_HEADERS &&
	       read_source(source, file->e_phoff, headers->programs,
			   file->e_phnum * sizeof(Elf64_Phdr));
}

static bool is_sane_segment(const Elf64_Phdr *header)
{
	return header->p_type == PT_LOAD && header->p_offset <= INT64_MAX / 2 &&
	       header->p_filesz <= INT64_MAX / 2;
}

static struct image_extent measure(const struct headers *headers, uint64_t offset)
{
	struct image_extent extent = { 0 };
	uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
	for (size_t i = 0; i < headers->file.e_phnum; i++) {
		const Elf64_Phdr *segment = &headers->programs[i];
		if (!is_sane_segment(segment))
			continue;
		uint64_t end = segment->p_offset + segment->p_filesz;
		extent.loaded_size = MAX(extent.loaded_size, end);
		extent.has_code_there |= segment->p_flags & PF_X && offset < end &&
					 offset >= (segment->p_offset & -page_size);
	}
	uint64_t sections_end = headers->file.e_shoff + headers->file.e_shnum * sizeof(Elf64_Shdr);
	extent.size = MAX(extent.loaded_size, sections_end);
	return extent;
}

struct image_extent image_copy_measure(struct image_source source, uint64_t offset)
{
	struct headers headers;
	return read_headers(source, &headers) ? measure(&headers, offset)
					      : (struct image_extent){ 0 };
}

static bool write_at(int copy, const void *bytes, size_t size, uint64_t offset)
{
	return pwrite(copy, bytes, size, (off_t)offset) == (ssize_t)size;
}

static bool copy_range(struct image_source source, uint64_t from, int copy, uint64_t to,
		       uint64_t size)
{
	if (size > IMAGE_COPY_MAX_SIZE || to > IMAGE_COPY_MAX_SIZE - size)
		return false;
	g_autofree void *piece = g_malloc(PIECE_SIZE);
	for (uint64_t done = 0; done < size; done += PIECE_SIZE) {
		size_t length = MIN(PIECE_SIZE, size - done);
		if (!read_source(source, from + done, piece, length) ||
		    !write_at(copy, piece, length, to + done))
			return false;
	}
	return true;
}

/* Takes over `copy`. */
static struct image_file *finish(int copy, bool is_filled, uint64_t base, const char *path)
{
	if (!is_filled && copy >= 0)
		close(copy);
	struct image_file *file = is_filled ? image_file_new(copy, path) : NULL;
	if (!file)
		return NULL;
	file->modified_ns = 0;
	file->base = base;
	for (size_t i = 0; i < file->segment_count; i++)
		file->segments[i].offset += base;
	return file;
}

/* Most linkers put the table of sections last, but a tool may have added content behind it. */
static bool copy_late_sections(struct image_source source, const Elf64_Ehdr *header, int copy,
			       uint64_t copied)
{
	uint64_t end = copied;
	Elf64_Shdr section;
	for (size_t i = 0; i < header->e_shnum; i++) {
		if (read_source(source, header->e_shoff + i * sizeof(section), &section,
				sizeof(section)) &&
		    section.sh_type != SHT_NOBITS)
			end = MAX(end, section.sh_offset + section.sh_size);
	}
	return copy_range(source, copied, copy, copied, end - copied);
}

struct image_file *image_copy_whole(struct image_source source, uint64_t base, const char *path)
{
	struct headers headers;
	if (!read_headers(source, &headers))
		return NULL;
	struct image_extent extent = measure(&headers, 0);
	int copy = memfd_create("tally-image", MFD_CLOEXEC);
	bool has_sections = copy_range(source, 0, copy, 0, extent.size);
	if (has_sections)
		copy_late_sections(source, &headers.file, copy, extent.size);
	return finish(copy, has_sections || copy_range(source, 0, copy, 0, extent.loaded_size),
		      base, path);
}

struct rebuilding {
	struct image_source memory; /* whose offsets are the image's addresses */
	struct headers headers;
	int copy;
	GArray *sections;
	Elf64_Addr tags[DT_NUM]; /* the values of the dynamic entries */
	Elf64_Addr gnu_hash;
	Elf64_Addr versions;
};

static const Elf64_Phdr *segment_at(const struct headers *headers, uint64_t address)
{
	for (size_t i = 0; i < headers->file.e_phnum; i++) {
		const Elf64_Phdr *segment = &headers->programs[i];
		if (is_sane_segment(segment) && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

/* glibc's loader adds the bias to these entries in place, and musl's does not. */
static void take_dynamic_entry(struct rebuilding *image, Elf64_Dyn *entry)
{
	Elf64_Sxword tag = entry->d_tag;
	bool is_address = tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH ||
			  tag == DT_GNU_HASH || tag == DT_VERSYM;
	if (is_address && segment_at(&image->headers, entry->d_un.d_ptr - image->memory.start))
		entry->d_un.d_ptr -= image->memory.start;
	if (tag == DT_GNU_HASH)
		image->gnu_hash = entry->d_un.d_ptr;
	else if (tag == DT_VERSYM)
		image->versions = entry->d_un.d_ptr;
	else if (tag > 0 && tag < DT_NUM)
		image->tags[tag] = entry->d_un.d_ptr;
}

static bool copy_dynamic(struct rebuilding *image, const Elf64_Phdr *header)
{
	Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
	size_t count = MIN(header->p_filesz / sizeof(*entries), MAX_DYNAMIC_ENTRIES);
	if (header->p_offset > IMAGE_COPY_MAX_SIZE ||
	    !read_source(image->memory, header->p_vaddr, entries, count * sizeof(*entries)))
		return false;
	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
		take_dynamic_entry(image, &entries[i]);
	return write_at(image->copy, entries, count * sizeof(*entries), header->p_offset);
}

/* 0 if it cannot be read. */
static uint32_t word_at(const struct rebuilding *image, uint64_t address)
{
	uint32_t word;
	return read_source(image->memory, address, &word, sizeof(word)) ? word : 0;
}

/* A GNU table tells only by the last of its chains, whose last hash is odd. */
static uint64_t count_symbols(const struct rebuilding *image)
{
	if (!image->gnu_hash)
		return image->tags[DT_HASH] ? word_at(image, image->tags[DT_HASH] + 4) : 0;
	struct {
		uint32_t bucket_count, first_symbol, filter_count, shift;
	} table;
	if (!read_source(image->memory, image->gnu_hash, &table, sizeof(table)))
		return 0;
	uint64_t buckets = image->gnu_hash + sizeof(table) + table.filter_count * sizeof(uint64_t);
	uint64_t chains = buckets + table.bucket_count * sizeof(uint32_t);
	if (table.bucket_count > MAX_HASH_BUCKETS || !segment_at(&image->headers, chains))
		return 0;
	uint64_t last = 0;
	for (uint64_t at = chains; at > buckets && !last; at -= sizeof(uint32_t))
		last = word_at(image, at - sizeof(uint32_t));
	if (last < table.first_symbol)
		return table.first_symbol;
	for (uint32_t hash, left = MAX_HASH_CHAIN;
	     left-- && (hash = word_at(image, chains + (last - table.first_symbol) * 4)) &&
	     !(hash & 1);)
		last++;
	return last + 1;
}

/* Returns its number, or 0 if it lies in no segment. */
static uint32_t add_section(struct rebuilding *image, Elf64_Shdr section)
{
	const Elf64_Phdr *segment = segment_at(&image->headers, section.sh_addr);
	if (!segment || !section.sh_addr)
		return 0;
	uint64_t distance = section.sh_addr - segment->p_vaddr;
	section.sh_offset = segment->p_offset + distance;
	section.sh_size = MIN(section.sh_size, segment->p_filesz - distance);
	g_array_append_val(image->sections, section);
	return image->sections->len - 1;
}

static void add_symbol_sections(struct rebuilding *image)
{
	uint64_t count = count_symbols(image);
	uint32_t strings = add_section(image, (Elf64_Shdr){ .sh_type = SHT_STRTAB,
							    .sh_addr = image->tags[DT_STRTAB],
							    .sh_size = image->tags[DT_STRSZ] });
	add_section(image, (Elf64_Shdr){ .sh_type = SHT_DYNSYM,
					 .sh_addr = image->tags[DT_SYMTAB],
					 .sh_size = count * sizeof(Elf64_Sym),
					 .sh_link = strings });
	add_section(image, (Elf64_Shdr){ .sh_type = SHT_GNU_versym,
					 .sh_addr = image->versions,
					 .sh_size = count * sizeof(Elf64_Versym) });
}

static bool copy_part(struct rebuilding *image, const Elf64_Phdr *part)
{
	if (part->p_type == PT_NOTE)
		add_section(image, (Elf64_Shdr){ .sh_type = SHT_NOTE,
						 .sh_addr = part->p_vaddr,
						 .sh_size = part->p_filesz,
						 .sh_addralign = part->p_align });
	if (part->p_type != PT_LOAD)
		return part->p_type != PT_DYNAMIC || copy_dynamic(image, part);
	/* Only the code is a must: the program may have unmapped or protected the rest. */
	return copy_range(image->memory, part->p_vaddr, image->copy, part->p_offset,
			  part->p_filesz) ||
	       !(part->p_flags & PF_X);
}

/* The table of sections was never mapped, so the few that we read are listed anew. */
static bool rebuild(struct rebuilding *image)
{
	Elf64_Ehdr *header = &image->headers.file;
	uint64_t size = measure(&image->headers, 0).loaded_size;
	if (size > IMAGE_COPY_MAX_SIZE)
		return false;
	for (int are_segments = 1; are_segments >= 0; are_segments--) {
		for (size_t i = 0; i < header->e_phnum; i++) {
			const Elf64_Phdr *part = &image->headers.programs[i];
			if ((part->p_type == PT_LOAD) == are_segments && !copy_part(image, part))
				return false;
		}
	}
	add_symbol_sections(image);
	header->e_shoff = (size + sizeof(Elf64_Shdr)) & -_Alignof(Elf64_Shdr);
	header->e_shentsize = sizeof(Elf64_Shdr);
	header->e_shnum = image->sections->len;
	header->e_shstrndx = SHN_UNDEF;
	return write_at(image->copy, header, sizeof(*header), 0) &&
	       write_at(image->copy, image->sections->data, header->e_shnum * sizeof(Elf64_Shdr),
			header->e_shoff);
}

struct image_file *image_copy_loaded(struct image_source source, uint64_t base, const char *path)
{
	g_autoptr(GArray) sections = g_array_new(false, true, sizeof(Elf64_Shdr));
	struct rebuilding image = { .memory = source, .sections = g_array_set_size(sections, 1) };
	if (!read_headers(source, &image.headers))
		return NULL;
	for (size_t i = 0; i < image.headers.file.e_phnum; i++) {
		const Elf64_Phdr *first = &image.headers.programs[i];
		if (first->p_type != PT_LOAD)
			continue;
		image.memory.start -= first->p_vaddr - first->p_offset;
		break;
	}
	image.copy = memfd_create("tally-image", MFD_CLOEXEC);
	return finish(image.copy, rebuild(&image), base, path);
}

bool image_copy_is_current(const struct image_file *copy, struct image_source source)
{
	/* A copy may have another file header. */
	size_t skipped = sizeof(Elf64_Ehdr);
	if (!copy->segment_count || copy->segments[0].size <= skipped)
		return false;
	size_t size = MIN(copy->segments[0].size - skipped, COMPARED_SIZE);
	g_autofree uint8_t *both = g_malloc(2 * size);
	return read_source(source, skipped, both, size) &&
	       image_file_read(copy, copy->segments[0].address + skipped, both + size, size) ==
		       size &&
	       !memcmp(both, both + size, size);
}
