#include "runtimes/go_layout.h"

#include <string.h>

/* The magic number, two zeros, the size of the shortest instruction and that of a pointer. */
static bool is_table_start(uint64_t word)
{
	return (word >> 32 == 0x08010000 || word >> 32 == 0x08040000) &&
	       ((uint32_t)word == GO_MAGIC_1_18 || (uint32_t)word == GO_MAGIC_1_20);
}

/* The address of the first word of a section that is `wanted`, or with 0 starts the table. */
static uint64_t search_section(const struct image_file *file, const GElf_Shdr *section,
			       uint64_t wanted)
{
	g_autoptr(GBytes) content = image_file_read_bytes(file, section->sh_addr, section->sh_size);
	size_t size;
	const uint64_t *words = g_bytes_get_data(content, &size);
	for (size_t i = 0; i < size / sizeof(*words); i++) {
		if (wanted ? words[i] == wanted : is_table_start(words[i]))
			return section->sh_addr + i * sizeof(*words);
	}
	return 0;
}

static bool find_table(const struct image_file *file, Elf *elf, struct go_layout *layout)
{
	GElf_Shdr section;
	if (image_file_section(elf, ".gopclntab", &section) ||
	    image_file_section(elf, ".data.rel.ro.gopclntab", &section))
		layout->table = section.sh_addr;
	else if (image_file_section(elf, ".go.buildinfo", &section) &&
		 image_file_section(elf, ".data.rel.ro", &section))
		layout->table = search_section(file, &section, 0);
	layout->table_size = layout->table ? section.sh_addr + section.sh_size - layout->table : 0;
	return layout->table;
}

/* In a position-independent file, pointers may stand only in the relocations. */
static void relocate_module(Elf *elf, struct go_layout *layout)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(image_file_section(elf, ".rela", &header)
					     ?: image_file_section(elf, ".rela.dyn", &header),
				     NULL);
	GElf_Rela entry;
	uint64_t module = 0;
	for (int i = 0; !module && gelf_getrela(data, i, &entry); i++)
		module = (uint64_t)entry.r_addend == layout->table ? entry.r_offset : 0;
	for (int i = 0; module && gelf_getrela(data, i, &entry); i++) {
		if (entry.r_offset - module < sizeof(layout->module))
			layout->module[(entry.r_offset - module) / sizeof(uint64_t)] =
				entry.r_addend;
	}
}

bool go_layout_find(const struct image_file *file, Elf *elf, struct go_layout *layout)
{
	*layout = (struct go_layout){ 0 };
	if (!find_table(file, elf, layout))
		return false;
	/* The description starts with the table's address. */
	GElf_Shdr section;
	bool has_data = image_file_section(elf, ".go.module", &section) ||
			image_file_section(elf, ".noptrdata", &section);
	uint64_t module = has_data ? search_section(file, &section, layout->table) : 0;
	if (module)
		image_file_read(file, module, layout->module, sizeof(layout->module));
	else
		relocate_module(elf, layout);
	return true;
}
