#include "symbols/scoped_name.h"

#include <dwarf.h>
#include <glib.h>
#include <string.h>

#include "symbols/demangle.h"

/* Damaged DWARF may nest and refer without end. */
#define MAX_DEPTH 32
#define MAX_SCOPES 16
#define MAX_BLOCKS 1000
#define CALL_OPERATOR "operator()"

bool scoped_name_applies(Dwarf_Die *function, const char *name)
{
	/* Where a compiler wrote only line tables, there are no scopes to search. */
	return (g_str_has_prefix(name, CALL_OPERATOR) || strchr(name, '<')) &&
	       (dwarf_hasattr_integrate(function, DW_AT_decl_line) ||
		dwarf_hasattr_integrate(function, DW_AT_artificial));
}

static bool next_sibling(Dwarf_Die *entry)
{
	const char *before = entry->addr;
	return !dwarf_siblingof(entry, entry) && (const char *)entry->addr > before;
}

Dwarf_Die scoped_name_declaration(Dwarf_Die entry)
{
	Dwarf_Attribute link;
	Dwarf_Die target;
	for (size_t i = 0; i < MAX_DEPTH; i++) {
		if (!(dwarf_attr(&entry, DW_AT_abstract_origin, &link) ||
		      dwarf_attr(&entry, DW_AT_specification, &link)) ||
		    !dwarf_formref_die(&link, &target))
			break;
		entry = target;
	}
	return entry;
}

/* Stores the entries from below the unit down to `entry`, and returns how many; 0 on failure. */
static size_t find_path(Dwarf_Die *entry, Dwarf_Die path[MAX_DEPTH])
{
	Dwarf_Die parent, child;
	if (!dwarf_diecu(entry, &parent, NULL, NULL))
		return 0;
	for (size_t depth = 0; depth < MAX_DEPTH && !dwarf_child(&parent, &child); depth++) {
		do
			parent = child;
		while (next_sibling(&child) && (char *)child.addr <= (char *)entry->addr);
		path[depth] = parent;
		if (parent.addr == entry->addr)
			return depth + 1;
	}
	return 0;
}

static bool is_class(Dwarf_Die *entry)
{
	int tag = dwarf_tag(entry);
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* A lambda's class has no name, or one that GCC made up, and a call operator. */
static bool is_closure(Dwarf_Die *entry)
{
	const char *name = dwarf_diename(entry);
	Dwarf_Die member;
	if (!is_class(entry) || (name && *name != '<') || dwarf_child(entry, &member))
		return false;
	do {
		if (g_str_has_prefix(dwarf_diename(&member) ?: "", CALL_OPERATOR))
			return true;
	} while (next_sibling(&member));
	return false;
}

Dwarf_Die scoped_name_definition(Dwarf_Die function)
{
	if (dwarf_hasattr_integrate(&function, DW_AT_decl_file) ||
	    !dwarf_hasattr_integrate(&function, DW_AT_artificial) ||
	    !g_str_has_prefix(dwarf_diename(&function) ?: "", CALL_OPERATOR))
		return function;
	Dwarf_Die declaration = scoped_name_declaration(function), path[MAX_DEPTH];
	size_t depth = find_path(&declaration, path);
	return depth > 1 ? path[depth - 2] : function;
}

static bool comes_before(Dwarf_Die *a, Dwarf_Die *b)
{
	int lines[2] = { 0 }, columns[2] = { 0 };
	dwarf_decl_line(a, &lines[0]);
	dwarf_decl_line(b, &lines[1]);
	dwarf_decl_column(a, &columns[0]);
	dwarf_decl_column(b, &columns[1]);
	if (lines[0] != lines[1])
		return lines[0] < lines[1];
	return columns[0] != columns[1] ? columns[0] < columns[1]
					: (char *)a->addr < (char *)b->addr;
}

/* `budget` bounds the blocks that are entered. */
static unsigned count_closures_before(Dwarf_Die *scope, Dwarf_Die *closure, unsigned *budget)
{
	unsigned count = 0;
	Dwarf_Die child;
	if (!*budget || dwarf_child(scope, &child))
		return 0;
	--*budget;
	do {
		if (dwarf_tag(&child) == DW_TAG_lexical_block)
			count += count_closures_before(&child, closure, budget);
		else
			count += is_closure(&child) && comes_before(&child, closure);
	} while (next_sibling(&child));
	return count;
}

static void prepend_scope(GString *name, const char *scope)
{
	g_string_prepend(g_string_prepend(name, "::"), scope);
}

static void prepend_closure(GString *name, Dwarf_Die *path, size_t depth)
{
	size_t holder = depth;
	while (holder && dwarf_tag(&path[holder - 1]) == DW_TAG_lexical_block)
		holder--;
	Dwarf_Die unit;
	Dwarf_Die *scope = holder ? &path[holder - 1] : dwarf_diecu(&path[0], &unit, NULL, NULL);
	g_autofree char *lambda = g_strdup_printf(
		"{lambda#%u}",
		1 + count_closures_before(scope, &path[depth], &(unsigned){ MAX_BLOCKS }));
	prepend_scope(name, lambda);
}

/* Goes outwards as far as a function, which it stores in `entry`. Returns whether there is one. */
static bool prepend_scopes(GString *name, Dwarf_Die *entry)
{
	Dwarf_Die declaration = scoped_name_declaration(*entry), path[MAX_DEPTH];
	for (size_t depth = MAX(find_path(&declaration, path), 1) - 1; depth--;) {
		Dwarf_Die *scope = &path[depth];
		if (dwarf_tag(scope) == DW_TAG_subprogram) {
			*entry = *scope;
			return true;
		}
		if (dwarf_tag(scope) == DW_TAG_namespace)
			prepend_scope(name, dwarf_diename(scope) ?: "(anonymous namespace)");
		else if (is_closure(scope))
			prepend_closure(name, path, depth);
		else if (is_class(scope))
			prepend_scope(name, dwarf_diename(scope) ?: "{unnamed type}");
	}
	return false;
}

char *scoped_name(Dwarf_Die *function)
{
	GString *name = g_string_new(dwarf_diename(function));
	Dwarf_Die entry = *function;
	for (size_t i = 0; i < MAX_SCOPES && prepend_scopes(name, &entry); i++) {
		Dwarf_Attribute attribute;
		const char *symbol = dwarf_formstring(
			dwarf_attr_integrate(&entry, DW_AT_linkage_name, &attribute));
		g_autofree char *whole =
			symbol && demangle_applies(symbol) ? demangle(symbol) : NULL;
		prepend_scope(name, whole ?: dwarf_diename(&entry) ?: "?");
		if (whole)
			break;
	}
	return g_string_free(name, false);
}
