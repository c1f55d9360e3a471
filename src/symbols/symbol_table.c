#include "symbols/symbol_table.h"

#include <string.h>

#include "symbols/ranges.h"

#define VERSION_HIDDEN 0x8000

struct alias {
	const char *name;
	uint8_t binding;
	bool is_obsolete; /* kept only for programs that were linked long ago */
};

struct symbol_table {
	Elf *elf; /* owns the names */
	GArray *aliases;
	GArray *functions; /* ranges whose values index `aliases`, as are `labels` */
	GArray *labels;
};

static const struct alias *alias_of(const struct symbol_table *table, const struct range *range)
{
	return &g_array_index(table->aliases, struct alias, range->value);
}

/* Lower is better. */
static uint64_t alias_rank(const struct alias *alias)
{
	const char *version = strchr(alias->name, '@');
	uint64_t rank = alias->is_obsolete || (version && version[1] != '@');
	rank = rank << 1 | (alias->binding == STB_LOCAL);
	rank = rank << 4 | MIN(strspn(alias->name, "_"), 15);
	return rank << 32 | strcspn(alias->name, "@");
}

static bool is_better(const struct alias *alias, const struct alias *other)
{
	uint64_t rank = alias_rank(alias);
	uint64_t other_rank = alias_rank(other);
	return rank != other_rank ? rank < other_rank : strcmp(alias->name, other->name) < 0;
}

static void keep_best_aliases(const struct symbol_table *table, GArray *ranges)
{
	ranges_sort(ranges);
	size_t kept = 0;
	for (size_t i = 0; i < ranges->len; i++) {
		const struct range *range = ranges_at(ranges, i);
		struct range *last = kept ? ranges_at(ranges, kept - 1) : NULL;
		if (!last || last->start != range->start) {
			*ranges_at(ranges, kept++) = *range;
			continue;
		}
		last->end = MAX(last->end, range->end);
		if (is_better(alias_of(table, range), alias_of(table, last)))
			last->value = range->value;
	}
	g_array_set_size(ranges, kept);
}

/* The end of the code section that a symbol is in, or 0 if it is not in one. */
static uint64_t code_section_end(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr header;
	if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR))
		return 0;
	return header.sh_addr + header.sh_size;
}

static void add_symbol(struct symbol_table *table, const GElf_Sym *symbol, struct alias alias,
		       bool has_all_functions)
{
	uint64_t start = symbol->st_value;
	if (symbol->st_size) {
		ranges_add(table->functions, start, start + symbol->st_size, table->aliases->len);
	} else {
		/* Where the symbols of other functions are stripped, a label vouches for little. */
		uint64_t end = has_all_functions ? code_section_end(table->elf, symbol) : start + 1;
		if (end <= start)
			return;
		ranges_add(table->labels, start, end, table->aliases->len);
	}
	g_array_append_val(table->aliases, alias);
}

static void add_section(struct symbol_table *table, Elf_Scn *section, const GElf_Shdr *header,
			Elf_Data *versions)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);
		bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC ||
			       (type == STT_NOTYPE && code_section_end(table->elf, &symbol));
		if (!is_code || symbol.st_shndx == SHN_UNDEF || !symbol.st_value)
			continue;
		GElf_Versym version = 0;
		gelf_getversym(versions, i, &version);
		struct alias alias = {
			.name = elf_strptr(table->elf, header->sh_link, symbol.st_name),
			.binding = GELF_ST_BIND(symbol.st_info),
			.is_obsolete = version & VERSION_HIDDEN,
		};
		if (alias.name && *alias.name && !g_str_has_prefix(alias.name, ".L"))
			add_symbol(table, &symbol, alias, header->sh_type == SHT_SYMTAB);
	}
}

static Elf_Scn *section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	}
	return NULL;
}

void symbol_table_visit(const struct image_file *file, symbol_visitor *visit, void *context)
{
	SCOPED(image_file_use) use = image_file_use(file);
	g_autoptr(Elf) elf = image_file_elf(file);
	for (int is_dynamic = 0; is_dynamic <= 1; is_dynamic++) {
		GElf_Shdr header;
		Elf_Data *data = elf_getdata(
			section_of_type(elf, is_dynamic ? SHT_DYNSYM : SHT_SYMTAB, &header), NULL);
		GElf_Sym symbol;
		for (int i = 1; data && gelf_getsym(data, i, &symbol); i++)
			visit(context, elf_strptr(elf, header.sh_link, symbol.st_name) ?: "",
			      &symbol, is_dynamic);
	}
}

struct symbol_table *symbol_table_new(const struct image_file *file)
{
	struct symbol_table *table = g_new0(struct symbol_table, 1);
	table->elf = image_file_elf(file);
	table->aliases = g_array_new(false, false, sizeof(struct alias));
	table->functions = ranges_new();
	table->labels = ranges_new();

	GElf_Shdr header;
	Elf_Scn *section = section_of_type(table->elf, SHT_SYMTAB, &header);
	if (section)
		add_section(table, section, &header, NULL);
	Elf_Data *versions =
		elf_getdata(section_of_type(table->elf, SHT_GNU_versym, &header), NULL);
	section = section_of_type(table->elf, SHT_DYNSYM, &header);
	if (section)
		add_section(table, section, &header, versions);

	if (!image_file_is_intact(file)) {
		g_array_set_size(table->functions, 0);
		g_array_set_size(table->labels, 0);
	}
	keep_best_aliases(table, table->functions);
	keep_best_aliases(table, table->labels);
	return table;
}

void symbol_table_free(struct symbol_table *table)
{
	g_array_unref(table->aliases);
	g_array_unref(table->functions);
	g_array_unref(table->labels);
	elf_end(table->elf);
	g_free(table);
}

/* Where the first of `ranges` after `start` begins, if that is before `end`. */
static uint64_t end_before_next(const GArray *ranges, uint64_t start, uint64_t end)
{
	size_t next = ranges_count_up_to(ranges, start);
	return next < ranges->len ? MIN(end, ranges_at(ranges, next)->start) : end;
}

bool symbol_table_find(const struct symbol_table *table, uint64_t address, struct symbol *symbol)
{
	const struct range *function = ranges_find(table->functions, address);
	const struct range *range = function ?: ranges_find(table->labels, address);
	if (!range)
		return false;
	*symbol = (struct symbol){
		.name = alias_of(table, range)->name,
		.start = range->start,
		.end = range->end,
		.is_sized = function,
	};
	if (function)
		return true;
	symbol->end = end_before_next(table->functions, range->start, symbol->end);
	symbol->end = end_before_next(table->labels, range->start, symbol->end);
	return address < symbol->end && !ranges_find(table->functions, range->start);
}

void symbol_table_list(const struct symbol_table *table, GArray *ranges)
{
	g_array_append_vals(ranges, table->functions->data, table->functions->len);
	g_array_append_vals(ranges, table->labels->data, table->labels->len);
}

uint64_t symbol_table_limit(const struct symbol_table *table, uint64_t address, uint64_t end)
{
	return end_before_next(table->labels, address,
			       end_before_next(table->functions, address, end));
}
