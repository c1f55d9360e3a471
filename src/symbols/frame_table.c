#include "symbols/frame_table.h"

#include "symbols/ranges.h"

struct indexed_section {
	GBytes *content;
	struct cfi_section section;
	GArray *fdes; /* ranges whose values are offsets; NULL where the header's index serves */
};

struct frame_table {
	struct indexed_section header;
	struct indexed_section eh_frame;
	struct indexed_section debug_frame;
	struct cfi_index index;
	struct function_table *own; /* or NULL */
};

static void set_content(struct indexed_section *part, GBytes *content, uint64_t address)
{
	part->content = content;
	part->section.bytes = g_bytes_get_data(content, &part->section.size);
	part->section.address = address;
}

static void read_part(struct indexed_section *part, const struct image_file *file, uint64_t address,
		      size_t size)
{
	set_content(part, image_file_read_bytes(file, address, size), address);
}

static void list_part(const struct indexed_section *part, GArray *ranges)
{
	struct fde fde;
	for (uint64_t next = 0, offset; cfi_next_fde(&part->section, &next, &offset, &fde);) {
		/* The linker leaves the entries of discarded functions at address 0. */
		if (fde.start)
			ranges_add(ranges, fde.start, fde.end, offset);
	}
}

static void build_index(struct indexed_section *part)
{
	part->fdes = ranges_new();
	list_part(part, part->fdes);
	ranges_sort(part->fdes);
}

static void load_eh_frame(struct frame_table *table, const struct image_file *file, Elf *elf)
{
	read_part(&table->header, file, file->eh_frame_header.address, file->eh_frame_header.size);
	bool has_index = cfi_index_open(&table->header.section, &table->index);

	/* Static programs have only the section, and those without section headers only the index.
	 */
	uint64_t address = table->index.eh_frame_address;
	GElf_Shdr section;
	if (image_file_section(elf, ".eh_frame", &section) &&
	    (!address || section.sh_addr == address))
		read_part(&table->eh_frame, file, section.sh_addr, section.sh_size);
	else if (address)
		read_part(&table->eh_frame, file, address, SIZE_MAX);
	if (!has_index)
		build_index(&table->eh_frame);
}

static void load_debug_frame(struct frame_table *table, const struct image_file *file, Elf *elf)
{
	GElf_Shdr header;
	Elf_Scn *section = image_file_section(elf, ".debug_frame", &header);
	if (section && (header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
		return;
	if (!section && (section = image_file_section(elf, ".zdebug_frame", &header)) &&
	    elf_compress_gnu(section, 0, 0) < 0)
		return;
	Elf_Data *data = elf_getdata(section, NULL);
	if (!data || !data->d_buf || !image_file_is_intact(file))
		return;
	set_content(&table->debug_frame, g_bytes_new(data->d_buf, data->d_size), 0);
	table->debug_frame.section.is_debug_frame = true;
	build_index(&table->debug_frame);
}

struct frame_table *frame_table_new(const struct image_file *file, struct function_table *own)
{
	struct frame_table *table = g_atomic_rc_box_new0(struct frame_table);
	g_autoptr(Elf) elf = image_file_elf(file);
	load_eh_frame(table, file, elf);
	load_debug_frame(table, file, elf);
	table->own = own;
	return table;
}

struct frame_table *frame_table_ref(struct frame_table *table)
{
	return g_atomic_rc_box_acquire(table);
}

static void clear_part(struct indexed_section *part)
{
	g_clear_pointer(&part->content, g_bytes_unref);
	g_clear_pointer(&part->fdes, g_array_unref);
}

static void clear_table(void *pointer)
{
	struct frame_table *table = pointer;
	clear_part(&table->header);
	clear_part(&table->eh_frame);
	clear_part(&table->debug_frame);
	if (table->own)
		table->own->free(table->own);
}

void frame_table_free(struct frame_table *table)
{
	g_atomic_rc_box_release_full(table, clear_table);
}

static bool find_in_part(const struct indexed_section *part, uint64_t address, struct fde *fde)
{
	const struct range *range = part->fdes ? ranges_find(part->fdes, address) : NULL;
	return range && cfi_parse_fde(&part->section, range->value, fde);
}

bool frame_table_find(const struct frame_table *table, uint64_t address, struct fde *fde)
{
	return cfi_index_find(&table->index, &table->eh_frame.section, address, fde) ||
	       find_in_part(&table->eh_frame, address, fde) ||
	       find_in_part(&table->debug_frame, address, fde);
}

const struct function_table *frame_table_own(const struct frame_table *table)
{
	return table->own;
}

void frame_table_list(const struct frame_table *table, GArray *ranges)
{
	if (table->own)
		table->own->list(table->own, ranges);
	list_part(&table->eh_frame, ranges);
	list_part(&table->debug_frame, ranges);
}
