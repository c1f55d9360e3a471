#include "spans/inlined_calls.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "os/clock.h"

#define MAX_DEPTH 256

static bool matches(Dwarf_Die *function, const struct function_pattern *pattern)
{
	Dwarf_Attribute attribute;
	const char *symbol =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute))
			?: dwarf_diename(function);
	return symbol && function_match(pattern, symbol);
}

/* The parts that a compiler splits a function into count as inlined into each other. */
static bool search_children(Dwarf_Die *parent, const struct function_pattern *pattern, int depth)
{
	Dwarf_Die child;
	for (int end = dwarf_child(parent, &child); !end && depth < MAX_DEPTH;
	     end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_inlined_subroutine && matches(&child, pattern))
			return true;
		bool may_hold_calls = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_namespace ||
				      tag == DW_TAG_lexical_block ||
				      (tag == DW_TAG_subprogram && !matches(&child, pattern));
		if (may_hold_calls && search_children(&child, pattern, depth + 1))
			return true;
	}
	return false;
}

bool inlined_calls_exist(const struct image_file *file, const struct function_pattern *pattern,
			 int64_t deadline)
{
	g_autoptr(Elf) elf = image_file_elf(file);
	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	bool is_found = false;
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;
	while (dwarf && !is_found && clock_now() < deadline &&
	       !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL))
		is_found = root.addr && search_children(&root, pattern, 0);
	dwarf_end(dwarf);
	return is_found;
}
