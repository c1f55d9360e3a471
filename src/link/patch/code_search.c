#include "link/patch/code_search.h"

#include <string.h>

#include "link/trace/machine_code.h"
#include "symbols/ranges.h"

/* A file may list the same bytes in any number of sections. */
#define MAX_SECTIONS 32

static void add_part(GArray *ranges, uint64_t address, uint64_t size)
{
	struct range range = { .start = address, .end = address + size };
	if (size && !(address % CODE_ALIGNMENT))
		g_array_append_val(ranges, range);
}

static void list_sections(const struct image_file *file, GArray *ranges)
{
	SCOPED(image_file_use) use = image_file_use(file);
	g_autoptr(Elf) elf = image_file_elf(file);
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;
		const struct segment *segment = image_file_segment(file, header.sh_addr);
		if (segment && segment->executable)
			add_part(ranges, header.sh_addr,
				 MIN(header.sh_size,
				     segment->size - (header.sh_addr - segment->address)));
	}
}

static void list_parts(struct code_parts *parts)
{
	const struct image_file *file = parts->file;
	parts->ranges = ranges_new();
	list_sections(file, parts->ranges);
	parts->may_be_data = !parts->ranges->len || parts->ranges->len > MAX_SECTIONS;
	if (!parts->may_be_data)
		return;
	g_array_set_size(parts->ranges, 0);
	for (size_t i = 0; i < file->segment_count; i++) {
		if (file->segments[i].executable)
			add_part(parts->ranges, file->segments[i].address, file->segments[i].size);
	}
}

bool code_parts_next(struct code_parts *parts)
{
	if (!parts->ranges)
		list_parts(parts);
	g_clear_pointer(&parts->content, g_bytes_unref);
	parts->size = 0;
	if (parts->next == parts->ranges->len)
		return false;
	const struct range *range = ranges_at(parts->ranges, parts->next++);
	parts->address = range->start;
	parts->content =
		image_file_read_bytes(parts->file, range->start, range->end - range->start);
	parts->code = parts->content ? g_bytes_get_data(parts->content, &parts->size) : NULL;
	return true;
}

void code_parts_deinit(struct code_parts *parts)
{
	g_clear_pointer(&parts->content, g_bytes_unref);
	g_clear_pointer(&parts->ranges, g_array_unref);
}

static bool find_from(struct code_search *search, size_t start)
{
	const struct code_parts *part = &search->part;
	const uint8_t *at = start < part->size ? memmem(part->code + start, part->size - start,
							search->wanted, search->wanted_size)
					       : NULL;
	if (at)
		search->offset = at - part->code;
	return at;
}

bool code_search_next(struct code_search *search)
{
	for (size_t start = search->offset + 1; !find_from(search, start); start = 0) {
		if (!code_parts_next(&search->part))
			return false;
	}
	return true;
}

void code_search_deinit(struct code_search *search)
{
	code_parts_deinit(&search->part);
}
