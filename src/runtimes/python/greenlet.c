#include "runtimes/python/greenlet.h"

#include <string.h>

#include "symbols/symbol_table.h"

static void take_symbol(void *context, const char *name, const GElf_Sym *symbol, bool is_dynamic)
{
	if (strstr(name, "g_initialstub") && symbol->st_size && !strchr(name, '.') &&
	    GELF_ST_TYPE(symbol->st_info) == STT_FUNC)
		*(struct python_range *)context =
			(struct python_range){ symbol->st_value,
					       symbol->st_value + symbol->st_size };
}

/* Python finds a module's entry by the name of its file, so that name is no matter of chance. */
struct python_range greenlet_find_start(const struct image_file *file)
{
	struct python_range start = { 0 };
	if (strstr(file->path, "/_greenlet."))
		symbol_table_visit(file, take_symbol, &start);
	return start;
}
