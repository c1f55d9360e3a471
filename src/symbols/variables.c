#include "symbols/variables.h"

#include <inttypes.h>

#include "symbols/demangle.h"
#include "symbols/ranges.h"
#include "symbols/symbol_table.h"

struct variables {
	struct image_file *file;
	const struct debug_search *search;
	char *root;
	uint64_t end;	/* of the image in memory */
	GArray *ranges; /* whose values index `names`; both are NULL until they are needed */
	GPtrArray *names;
};

static uint64_t find_end(const struct image_file *file)
{
	SCOPED(image_file_use) use = image_file_use(file);
	g_autoptr(Elf) elf = image_file_elf(file);
	uint64_t end = 0;
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		end = header.p_type == PT_LOAD ? MAX(end, header.p_vaddr + header.p_memsz) : end;
	return end;
}

struct variables *variables_new(struct image_file *file, const struct debug_search *search,
				const char *root)
{
	struct variables *variables = g_new(struct variables, 1);
	*variables = (struct variables){ .file = image_file_ref(file),
					 .search = search,
					 .root = g_strdup(root),
					 .end = find_end(file) };
	return variables;
}

void variables_free(struct variables *variables)
{
	image_file_free(variables->file);
	g_free(variables->root);
	g_clear_pointer(&variables->ranges, g_array_unref);
	g_clear_pointer(&variables->names, g_ptr_array_unref);
	g_free(variables);
}

static void take_symbol(void *context, const char *name, const GElf_Sym *symbol, bool is_dynamic)
{
	struct variables *variables = context;
	if (GELF_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_shndx == SHN_UNDEF ||
	    !symbol->st_size || !*name)
		return;
	ranges_add(variables->ranges, symbol->st_value, symbol->st_value + symbol->st_size,
		   variables->names->len);
	g_ptr_array_add(variables->names, g_strdup(name));
}

static void read_symbols(struct variables *variables)
{
	variables->ranges = ranges_new();
	variables->names = g_ptr_array_new_with_free_func(g_free);
	AUTO(image_file)
	separate = debug_file_find(variables->search, variables->root, variables->file);
	if (separate)
		symbol_table_visit(separate, take_symbol, variables);
	symbol_table_visit(variables->file, take_symbol, variables);
	if (!image_file_is_intact(variables->file))
		g_array_set_size(variables->ranges, 0);
	ranges_sort(variables->ranges);
}

bool variables_may_hold(const struct variables *variables, uint64_t address)
{
	return address < variables->end;
}

char *variables_find(struct variables *variables, uint64_t address, uint64_t *start, uint64_t *size)
{
	if (!variables_may_hold(variables, address))
		return NULL;
	if (!variables->ranges)
		read_symbols(variables);
	const struct range *range = ranges_find(variables->ranges, address);
	if (!range)
		return NULL;
	*start = range->start;
	*size = range->end - range->start;
	return demangle(variables->names->pdata[range->value]);
}

char *variables_name(struct variables *variables, uint64_t address, uint64_t small_size)
{
	uint64_t start, size;
	g_autofree char *name = variables_find(variables, address, &start, &size);
	if (!name || size <= small_size || address == start)
		return g_steal_pointer(&name);
	return g_strdup_printf("%s+0x%" PRIx64, name, address - start);
}
