#include "symbols/symbol_table.h"

#include <string.h>

#include "symbols/demangle.h"
#include "symbols/ranges.h"
#include "symbols/vdso_functions.h"

#define VERSION_HIDDEN 0x8000

struct alias {
	const char *name;
	uint8_t binding;
	bool is_obsolete; /* kept only for programs that were linked long ago */
	bool is_made_up;
};

struct symbol_table {
	Elf *elf; /* owns the names */
	GArray *aliases;
	GArray *functions; /* ranges whose values index `aliases`, as are `labels` */
	GArray *labels;
	GArray *shared;	       /* the same for each name of the functions that have several */
	GHashTable *ada_roots; /* a set: the outermost units, if the file has signs of GNAT */
	bool has_gnat;
	uint16_t machine;
	GStringChunk *made_names; /* or NULL */
};

static const struct alias *alias_of(const struct symbol_table *table, const struct range *range)
{
	return &g_array_index(table->aliases, struct alias, range->value);
}

static bool is_obsolete(const struct alias *alias)
{
	const char *version = strchr(alias->name, '@');
	return alias->is_obsolete || (version && version[1] != '@');
}

/* Lower is better. */
static uint64_t alias_rank(const struct alias *alias)
{
	uint64_t rank = is_obsolete(alias);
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

static void list_shared(struct symbol_table *table)
{
	const GArray *all = table->functions;
	for (size_t i = 0; i < all->len; i++) {
		const struct range *range = ranges_at(all, i);
		if ((i && range[-1].start == range->start) ||
		    (i + 1 < all->len && range[1].start == range->start))
			g_array_append_val(table->shared, *range);
	}
}

static void keep_best_aliases(const struct symbol_table *table, GArray *ranges)
{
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

static char *ada_root_of(const char *symbol, size_t length)
{
	const char *separator = g_strstr_len(symbol, (gssize)length, "__");
	return g_strndup(symbol, separator ? (size_t)(separator - symbol) : length);
}

/* GNAT gives a unit the variable UNIT_E, and its binder adds the checksums UNITB and UNITS. */
static void note_ada_unit(struct symbol_table *table, const char *variable)
{
	size_t length = strspn(variable, G_CSET_a_2_z G_CSET_DIGITS "_");
	if (length < 2 || !variable[length] || variable[length + 1])
		return;
	if (variable[length] == 'E' && variable[length - 1] == '_')
		g_hash_table_add(table->ada_roots, ada_root_of(variable, length - 1));
	else if (variable[length] == 'B' || variable[length] == 'S')
		g_hash_table_add(table->ada_roots, ada_root_of(variable, length));
}

static void look_for_ada(struct symbol_table *table, const GElf_Shdr *header,
			 const GElf_Sym *symbol)
{
	if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL &&
	    GELF_ST_TYPE(symbol->st_info) != STT_OBJECT)
		return;
	const char *name = elf_strptr(table->elf, header->sh_link, symbol->st_name) ?: "";
	table->has_gnat |= g_str_has_prefix(name, "__gnat_") || g_str_has_prefix(name, "system__");
	if (GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && g_ascii_islower(*name))
		note_ada_unit(table, name);
}

/* Arm's assemblers mark each change between code and data with a symbol such as $x, $d or $x.12. */
static bool is_name(const struct symbol_table *table, const char *text)
{
	bool is_arm = table->machine == EM_AARCH64 || table->machine == EM_ARM;
	if (is_arm && text[0] == '$' && text[1] && (!text[2] || text[2] == '.'))
		return false;
	return *text && !g_str_has_prefix(text, ".L");
}

static void add_section(struct symbol_table *table, Elf_Scn *section, const GElf_Shdr *header,
			Elf_Data *versions)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		look_for_ada(table, header, &symbol);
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
		/* The lowest bit says that a function has Thumb instructions. */
		if (table->machine == EM_ARM)
			symbol.st_value &= ~UINT64_C(1);
		if (alias.name && is_name(table, alias.name))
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

static void add_made_function(void *context, const char *name, uint64_t start, uint64_t end)
{
	struct symbol_table *table = context;
	table->made_names = table->made_names ?: g_string_chunk_new(256);
	add_symbol(table, &(GElf_Sym){ .st_value = start, .st_size = end - start },
		   (struct alias){ .name = g_string_chunk_insert(table->made_names, name),
				   .is_made_up = true },
		   false);
	ranges_sort(table->functions);
}

struct symbol_table *symbol_table_new(const struct image_file *file)
{
	struct symbol_table *table = g_new0(struct symbol_table, 1);
	table->elf = image_file_elf(file);
	table->machine = file->machine;
	table->aliases = g_array_new(false, false, sizeof(struct alias));
	table->functions = ranges_new();
	table->labels = ranges_new();
	table->shared = ranges_new();
	table->ada_roots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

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
	if (!table->has_gnat)
		g_hash_table_remove_all(table->ada_roots);
	ranges_sort(table->functions);
	ranges_sort(table->labels);
	list_shared(table);
	keep_best_aliases(table, table->functions);
	keep_best_aliases(table, table->labels);
	if (g_str_equal(file->path, VDSO_PATH))
		vdso_functions_visit(file, table, add_made_function, table);
	return table;
}

void symbol_table_free(struct symbol_table *table)
{
	g_array_unref(table->aliases);
	g_array_unref(table->functions);
	g_array_unref(table->labels);
	g_array_unref(table->shared);
	g_hash_table_unref(table->ada_roots);
	g_clear_pointer(&table->made_names, g_string_chunk_free);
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
		.table = table,
		.start = range->start,
		.end = range->end,
		.is_sized = function,
		.is_made_up = alias_of(table, range)->is_made_up,
	};
	if (function)
		return true;
	symbol->end = end_before_next(table->functions, range->start, symbol->end);
	symbol->end = end_before_next(table->labels, range->start, symbol->end);
	return address < symbol->end && !ranges_find(table->functions, range->start);
}

bool symbol_table_name_at(const struct symbol_table *table, uint64_t start, size_t index,
			  struct symbol_name *name)
{
	size_t count = ranges_count_up_to(table->shared, start);
	const struct range *range =
		index < count ? ranges_at(table->shared, count - 1 - index) : NULL;
	if (!range || range->start != start)
		return false;
	const struct alias *alias = alias_of(table, range);
	*name = (struct symbol_name){ .text = alias->name,
				      .is_weak = alias->binding == STB_WEAK,
				      .is_obsolete = is_obsolete(alias) };
	return true;
}

char *symbol_table_demangle(const struct symbol_table *table, const char *symbol)
{
	g_autofree char *root = table->has_gnat && strstr(symbol, "__")
					? ada_root_of(symbol, strlen(symbol))
					: NULL;
	return demangle_knowing(symbol, root && g_hash_table_contains(table->ada_roots, root));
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
