#include "symbols/debug_package.h"

#include <dwarf.h>
#include <string.h>

#include "unwind/cursor.h"

#define MAX_COLUMNS 16
#define STRING_OFFSETS_HEADER_SIZE 8 /* from DWARF 5 on */
/* Damaged offsets could name one long string over and over. */
#define MAX_UNIT_STRINGS_SIZE (1 << 30)

enum part {
	PART_INFO,
	PART_ABBREVIATIONS,
	PART_LINES,
	PART_STRING_OFFSETS,
	PART_RANGES,
	PART_STRINGS,
	PART_COUNT
};

static const struct {
	const char *name;
	uint32_t column; /* its DW_SECT_ number in the index; all units share the strings */
} parts[PART_COUNT] = {
	[PART_INFO] = { ".debug_info.dwo", 1 },
	[PART_ABBREVIATIONS] = { ".debug_abbrev.dwo", 3 },
	[PART_LINES] = { ".debug_line.dwo", 4 },
	[PART_STRING_OFFSETS] = { ".debug_str_offsets.dwo", 6 },
	[PART_RANGES] = { ".debug_rnglists.dwo", 8 },
	[PART_STRINGS] = { ".debug_str.dwo", UINT32_MAX },
};

struct debug_package {
	Elf *elf; /* owns the bytes */
	struct cursor sections[PART_COUNT];
	uint16_t version;
	uint32_t column_count;
	/* A hash table from units' ids to rows, which count from 1, and the rows. */
	struct cursor ids, rows, columns, offsets, sizes;
};

static struct cursor read_section(Elf *elf, const char *name)
{
	GElf_Shdr header;
	Elf_Scn *section = image_file_section(elf, name, &header);
	if (section && header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0)
		section = NULL;
	Elf_Data *data = elf_getdata(section, NULL);
	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

static bool read_index(struct debug_package *package)
{
	struct cursor index = read_section(package->elf, ".debug_cu_index");
	package->version = cursor_u32(&index);
	package->column_count = cursor_u32(&index);
	uint64_t row_size = (uint64_t)package->column_count * sizeof(uint32_t);
	uint64_t row_count = cursor_u32(&index);
	uint64_t slot_count = cursor_u32(&index);
	package->ids = cursor_take(&index, slot_count * sizeof(uint64_t));
	package->rows = cursor_take(&index, slot_count * sizeof(uint32_t));
	package->columns = cursor_take(&index, row_size);
	package->offsets = cursor_take(&index, row_count * row_size);
	package->sizes = cursor_take(&index, row_count * row_size);
	return !index.failed && package->column_count <= MAX_COLUMNS;
}

struct debug_package *debug_package_new(const struct image_file *file)
{
	struct debug_package *package = g_new0(struct debug_package, 1);
	package->elf = image_file_elf(file);
	bool has_index = read_index(package);
	for (size_t i = 0; has_index && i < PART_COUNT; i++)
		package->sections[i] = read_section(package->elf, parts[i].name);
	elf_cntl(package->elf, ELF_C_FDDONE);
	if (!has_index || !image_file_is_intact(file))
		g_clear_pointer(&package, debug_package_free);
	return package;
}

void debug_package_free(struct debug_package *package)
{
	elf_end(package->elf);
	g_free(package);
}

static uint32_t number_at(struct cursor table, uint64_t position)
{
	cursor_bytes(&table, position * sizeof(uint32_t));
	return cursor_u32(&table);
}

/* Returns 0 if there is none. */
static uint32_t find_row(const struct debug_package *package, uint64_t id)
{
	struct cursor ids = package->ids;
	for (size_t slot = 0; cursor_left(&ids); slot++) {
		if (cursor_u64(&ids) == id)
			return number_at(package->rows, slot);
	}
	return 0;
}

static struct cursor find_part(const struct debug_package *package, uint32_t row, enum part part)
{
	struct cursor section = package->sections[part];
	for (size_t i = 0; i < package->column_count; i++) {
		uint64_t cell = (uint64_t)(row - 1) * package->column_count + i;
		if (number_at(package->columns, i) != parts[part].column)
			continue;
		cursor_bytes(&section, number_at(package->offsets, cell));
		return cursor_take(&section, number_at(package->sizes, cell));
	}
	return cursor_over(NULL, 0);
}

/* Copies only the strings that a unit uses, and turns `offsets` to the copies. */
static void copy_strings(const struct debug_package *package, GString *offsets, GString *strings)
{
	for (size_t at = package->version < 5 ? 0 : STRING_OFFSETS_HEADER_SIZE;
	     at + sizeof(uint32_t) <= offsets->len && strings->len < MAX_UNIT_STRINGS_SIZE;
	     at += sizeof(uint32_t)) {
		struct cursor all = package->sections[PART_STRINGS];
		cursor_bytes(&all, number_at(cursor_over(offsets->str + at, sizeof(uint32_t)), 0));
		const char *text = cursor_string(&all);
		memcpy(offsets->str + at, &(uint32_t){ strings->len }, sizeof(uint32_t));
		g_string_append_len(strings, text, (gssize)strlen(text) + 1);
	}
}

static Elf64_Shdr append_section(GString *file, const GString *content, uint32_t name)
{
	Elf64_Shdr header = { .sh_name = name,
			      .sh_type = SHT_PROGBITS,
			      .sh_offset = file->len,
			      .sh_size = content->len };
	g_string_append_len(file, content->str, (gssize)content->len);
	return header;
}

static struct image_file *make_elf(GString *const contents[PART_COUNT])
{
	g_autoptr(GString) file = g_string_set_size(g_string_new(NULL), sizeof(Elf64_Ehdr));
	g_autoptr(GString) names = g_string_new_len("", 1);
	Elf64_Shdr sections[PART_COUNT + 2] = { 0 };
	size_t count = 1;
	for (size_t i = 0; i < PART_COUNT; i++) {
		if (!contents[i]->len)
			continue;
		sections[count++] = append_section(file, contents[i], names->len);
		g_string_append_len(names, parts[i].name, (gssize)strlen(parts[i].name) + 1);
	}
	sections[count] = append_section(file, names, 0);
	sections[count++].sh_type = SHT_STRTAB;
	while (file->len % _Alignof(Elf64_Shdr))
		g_string_append_c(file, '\0');
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_REL,
		.e_version = EV_CURRENT,
		.e_shoff = file->len,
		.e_ehsize = sizeof(header),
		.e_shentsize = sizeof(*sections),
		.e_shnum = count,
		.e_shstrndx = count - 1,
	};
	memcpy(file->str, &header, sizeof(header));
	g_string_append_len(file, (const char *)sections, (gssize)(count * sizeof(*sections)));
	return image_file_from_bytes(file->str, file->len, "");
}

static struct image_file *cut_out_unit(const struct debug_package *package, uint32_t row)
{
	GString *contents[PART_COUNT];
	for (size_t i = 0; i < PART_COUNT; i++) {
		/* Before DWARF 5, the column of ranges is that of macros. */
		struct cursor part = i == PART_RANGES && package->version < 5
					     ? cursor_over(NULL, 0)
					     : find_part(package, row, i);
		contents[i] = g_string_new_len((const char *)part.at, (gssize)cursor_left(&part));
	}
	g_string_truncate(contents[PART_STRINGS], 0);
	copy_strings(package, contents[PART_STRING_OFFSETS], contents[PART_STRINGS]);
	struct image_file *unit = make_elf(contents);
	for (size_t i = 0; i < PART_COUNT; i++)
		g_string_free(contents[i], true);
	return unit;
}

/* libdw opens the file that the skeleton names, so for one call it is shown other strings. */
static void link_to_file(Dwarf_Die *skeleton, const char *path)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute)
					 ?: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
	GElf_Shdr header;
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));
	Elf_Scn *section = image_file_section(elf, ".debug_str", &header);
	/* Which of the two libdw holds depends on its version. */
	Elf_Data *views[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };
	if (!name || !views[0] || !views[1])
		return;
	const Elf_Data real[] = { *views[0], *views[1] };
	size_t offset = (uintptr_t)name - (uintptr_t)real[0].d_buf;
	size_t size = real[0].d_size + strlen(path) + 1;
	g_autofree char *strings = offset < real[0].d_size ? g_try_malloc0(size) : NULL;
	if (!strings)
		return;
	g_strlcpy(strings + offset, path, size - offset);
	for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
		views[i]->d_buf = strings;
		views[i]->d_size = size;
	}
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &(Dwarf_Die){ 0 }, NULL, NULL, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(views); i++)
		*views[i] = real[i];
}

void debug_package_link(const struct debug_package *package, Dwarf_Die *skeleton)
{
	uint8_t type;
	uint64_t id;
	if (dwarf_cu_info(skeleton->cu, NULL, &type, NULL, NULL, &id, NULL, NULL) ||
	    type != DW_UT_skeleton)
		return;
	uint32_t row = find_row(package, id);
	AUTO(image_file) unit = row ? cut_out_unit(package, row) : NULL;
	if (!unit)
		return;
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", unit->fd);
	link_to_file(skeleton, path);
}
