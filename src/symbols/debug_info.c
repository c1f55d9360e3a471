#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#include "symbols/debug_sections.h"
#include "symbols/demangle.h"
#include "symbols/line_tables.h"
#include "symbols/ranges.h"
#include "symbols/scoped_name.h"

#define MAX_ENTRY_DEPTH 512
#define CALL_DISCRIMINATOR 0x2136 /* DW_AT_GNU_discriminator, which libdw 0.188 does not name */

struct dwarf_file {
	Elf *elf;
	GPtrArray *sections;
	Dwarf *dwarf;
};

/* A function's body, or a call that was inlined into it. */
struct scope {
	Dwarf_Die entry;
	uint32_t parent; /* an earlier scope of the same function; the first is its own */
	bool is_described;
	struct source_frame frame; /* with the place of its own call in `source` and `line` */
};

struct function_scopes {
	Dwarf_Die entry;
	GArray *scopes; /* parents first; NULL until an address falls in the function */
	GArray *ranges; /* whose values index `scopes`, in the same order */
};

struct unit {
	Dwarf_Die entry;
	GArray *functions; /* of function_scopes; NULL until an address falls in the unit */
	GArray *ranges;
};

struct debug_info {
	struct dwarf_file main;
	struct dwarf_file shared;
	GArray *units;
	GArray *ranges;
	struct line_tables *lines;
	GHashTable *demangled; /* by the address of a symbol or declaration inside libdw */
};

static bool open_dwarf(struct dwarf_file *opened, struct image_file *file)
{
	opened->elf = image_file_elf(file);
	opened->sections = debug_sections_prepare(opened->elf);
	opened->dwarf = opened->elf ? dwarf_begin_elf(opened->elf, DWARF_C_READ, NULL) : NULL;
	debug_sections_end_strings(opened->elf);
	/* libdw has read all that it needs, so the file need not stay open. */
	elf_cntl(opened->elf, ELF_C_FDDONE);
	return opened->dwarf && image_file_is_intact(file);
}

static void close_dwarf(struct dwarf_file *opened)
{
	dwarf_end(opened->dwarf);
	elf_end(opened->elf);
	g_clear_pointer(&opened->sections, g_ptr_array_unref);
}

/* Returns NULL if there is none. */
static Dwarf *open_shared_file(struct debug_info *info, const char *main_path,
			       const struct debug_search *search, const char *root)
{
	const char *link;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->main.dwarf, &link, &id);
	if (size <= 0)
		return NULL;
	g_autofree char *build_id = image_file_format_id(id, size);
	AUTO(image_file) file = debug_file_by_id(search, root, build_id);
	if (!file) {
		g_autofree char *home = g_path_get_dirname(main_path);
		g_autofree char *path = g_build_filename(*link == '/' ? root : home, link, NULL);
		file = image_file_open(path);
	}
	if (file && g_str_equal(file->build_id, build_id) && open_dwarf(&info->shared, file)) {
		dwarf_setalt(info->main.dwarf, info->shared.dwarf);
		return info->shared.dwarf;
	}
	/* Left to itself, libdw would use whatever file is at the link's path. */
	debug_sections_empty(info->main.elf, ".gnu_debugaltlink");
	return NULL;
}

/* Returns whether the entry has any code. Linkers leave that of discarded functions near 0. */
static bool add_entry_ranges(GArray *ranges, Dwarf_Die *entry, uint64_t value)
{
	size_t before = ranges->len;
	Dwarf_Addr base, start, end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
		if (start > 1 && start < end)
			ranges_add(ranges, start, end, value);
	}
	return ranges->len > before;
}

struct debug_info *debug_info_new(struct image_file *file, const struct debug_search *search,
				  const char *root)
{
	struct debug_info *info = g_new0(struct debug_info, 1);
	info->units = g_array_new(false, false, sizeof(struct unit));
	info->ranges = ranges_new();
	info->demangled = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (open_dwarf(&info->main, file)) {
		info->lines = line_tables_new(info->main.dwarf,
					      open_shared_file(info, file->path, search, root));
		struct unit unit = { 0 };
		for (Dwarf_CU *at = NULL;
		     !dwarf_get_units(info->main.dwarf, at, &at, NULL, NULL, &unit.entry, NULL);) {
			if (unit.entry.addr &&
			    add_entry_ranges(info->ranges, &unit.entry, info->units->len))
				g_array_append_val(info->units, unit);
		}
	}
	ranges_sort(info->ranges);
	if (!info->units->len)
		g_clear_pointer(&info, debug_info_free);
	return info;
}

static void free_unit(struct unit *unit)
{
	for (size_t i = 0; unit->functions && i < unit->functions->len; i++) {
		struct function_scopes *function =
			&g_array_index(unit->functions, struct function_scopes, i);
		g_clear_pointer(&function->scopes, g_array_unref);
		g_clear_pointer(&function->ranges, g_array_unref);
	}
	g_clear_pointer(&unit->functions, g_array_unref);
	g_clear_pointer(&unit->ranges, g_array_unref);
}

void debug_info_free(struct debug_info *info)
{
	for (size_t i = 0; i < info->units->len; i++)
		free_unit(&g_array_index(info->units, struct unit, i));
	g_array_unref(info->units);
	g_array_unref(info->ranges);
	g_hash_table_unref(info->demangled);
	g_clear_pointer(&info->lines, line_tables_free);
	close_dwarf(&info->main);
	close_dwarf(&info->shared);
	g_free(info);
}

/* A damaged link to a sibling can lead to entries seen before, and so to a walk without end. */
static bool is_further(const Dwarf_Die *entry, uintptr_t *furthest)
{
	if ((uintptr_t)entry->addr <= *furthest)
		return false;
	*furthest = (uintptr_t)entry->addr;
	return true;
}

#define for_each_child(child, parent, furthest)                                                  \
	for (bool more = !dwarf_child(parent, &(child)); more && is_further(&(child), furthest); \
	     more = !dwarf_siblingof(&(child), &(child)))

/* Functions hide in namespaces, in classes, and in other functions. */
static void index_functions(struct unit *unit, Dwarf_Die *parent, unsigned depth,
			    uintptr_t *furthest)
{
	Dwarf_Die child;
	for_each_child(child, parent, furthest) {
		int tag = dwarf_tag(&child);
		struct function_scopes function = { .entry = child };
		if (tag == DW_TAG_subprogram &&
		    add_entry_ranges(unit->ranges, &child, unit->functions->len))
			g_array_append_val(unit->functions, function);
		if (depth < MAX_ENTRY_DEPTH && tag != DW_TAG_inlined_subroutine &&
		    tag != DW_TAG_enumeration_type)
			index_functions(unit, &child, depth + 1, furthest);
	}
}

static void add_scope(struct function_scopes *function, Dwarf_Die *entry, uint32_t parent)
{
	struct scope scope = { .entry = *entry, .parent = parent };
	add_entry_ranges(function->ranges, entry, function->scopes->len);
	g_array_append_val(function->scopes, scope);
}

static void index_scopes(struct function_scopes *function, Dwarf_Die *entry, uint32_t parent,
			 unsigned depth, uintptr_t *furthest)
{
	Dwarf_Die child;
	for_each_child(child, entry, furthest) {
		int tag = dwarf_tag(&child);
		uint32_t inner = parent;
		if (tag == DW_TAG_inlined_subroutine) {
			inner = function->scopes->len;
			add_scope(function, &child, parent);
		}
		if (depth < MAX_ENTRY_DEPTH && tag != DW_TAG_subprogram)
			index_scopes(function, &child, inner, depth + 1, furthest);
	}
}

static struct function_scopes *find_function(struct unit *unit, uint64_t address)
{
	if (!unit->functions) {
		unit->functions = g_array_new(false, false, sizeof(struct function_scopes));
		unit->ranges = ranges_new();
		/* With split DWARF, the unit is a skeleton and its entries are in a .dwo file. */
		Dwarf_Die split = { 0 };
		dwarf_cu_info(unit->entry.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
		index_functions(unit, split.addr ? &split : &unit->entry, 0, &(uintptr_t){ 0 });
		ranges_sort(unit->ranges);
	}
	const struct range *range = ranges_find(unit->ranges, address);
	if (!range)
		return NULL;
	struct function_scopes *function =
		&g_array_index(unit->functions, struct function_scopes, range->value);
	if (!function->scopes) {
		function->scopes = g_array_new(false, false, sizeof(struct scope));
		function->ranges = ranges_new();
		add_scope(function, &function->entry, 0);
		index_scopes(function, &function->entry, 0, 0, &(uintptr_t){ 0 });
	}
	return function;
}

static const char *text_attribute(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static uint32_t number_attribute(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number) ? 0 : number;
}

static const char *file_attribute(struct debug_info *info, Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Die unit;
	Dwarf_Half version;
	if (dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number) ||
	    !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (number == 0 && version < 5))
		return NULL;
	return line_tables_file(info->lines, &unit, number);
}

static const char *symbol_of(Dwarf_Die *entry)
{
	return text_attribute(entry, DW_AT_linkage_name)
		       ?: text_attribute(entry, DW_AT_MIPS_linkage_name);
}

static const char *function_name(struct debug_info *info, Dwarf_Die *entry)
{
	const char *symbol = symbol_of(entry);
	const char *plain = text_attribute(entry, DW_AT_name);
	if (symbol ? !demangle_applies(symbol) : !plain || !scoped_name_applies(entry, plain))
		return plain;
	void *key = symbol ? (void *)symbol : scoped_name_declaration(*entry).addr;
	char *name = g_hash_table_lookup(info->demangled, key);
	if (!name) {
		name = symbol ? demangle(symbol) : scoped_name(entry);
		g_hash_table_insert(info->demangled, key, name);
	}
	return name;
}

static const struct scope *described_scope(struct debug_info *info, GArray *scopes, uint32_t index)
{
	struct scope *scope = &g_array_index(scopes, struct scope, index);
	if (scope->is_described)
		return scope;
	Dwarf_Die definition = scoped_name_definition(scope->entry);
	scope->frame = (struct source_frame){
		.function = function_name(info, &scope->entry),
		.symbol = symbol_of(&scope->entry),
		.source = file_attribute(info, &scope->entry, DW_AT_call_file),
		.line = number_attribute(&scope->entry, DW_AT_call_line),
		.discriminator = number_attribute(&scope->entry, CALL_DISCRIMINATOR),
		.definition_source = file_attribute(info, &definition, DW_AT_decl_file),
		.definition_line = number_attribute(&definition, DW_AT_decl_line),
	};
	scope->is_described = true;
	return scope;
}

static uint32_t innermost_scope(const struct function_scopes *function, uint64_t address)
{
	for (size_t i = function->ranges->len; i--;) {
		const struct range *range = ranges_at(function->ranges, i);
		if (range->start <= address && address < range->end)
			return range->value;
	}
	return 0;
}

void debug_info_find(struct debug_info *info, uint64_t address, GArray *frames)
{
	const struct range *range = ranges_find(info->ranges, address);
	if (!range)
		return;
	struct unit *unit = &g_array_index(info->units, struct unit, range->value);
	struct source_frame place = { 0 };
	place.source = line_tables_find(info->lines, &unit->entry, address, &place.line);

	struct function_scopes *function = find_function(unit, address);
	if (!function) {
		g_array_append_val(frames, place);
		return;
	}
	size_t first = frames->len;
	for (uint32_t index = innermost_scope(function, address);;) {
		const struct scope *scope = described_scope(info, function->scopes, index);
		struct source_frame frame = scope->frame;
		frame.source = place.source;
		frame.line = place.line;
		frame.discriminator = place.discriminator;
		g_array_insert_val(frames, first, frame);
		if (!index)
			return;
		place = scope->frame;
		index = scope->parent;
	}
}

void debug_info_find_discriminated(struct debug_info *info, uint64_t address, GArray *frames)
{
	size_t first = frames->len;
	debug_info_find(info, address, frames);
	if (frames->len == first)
		return;
	Dwarf_Die *unit =
		&g_array_index(info->units, struct unit, ranges_find(info->ranges, address)->value)
			 .entry;
	struct source_frame *all = (struct source_frame *)frames->data;
	dwarf_linediscriminator(dwarf_getsrc_die(unit, address),
				&all[frames->len - 1].discriminator);
	bool is_gcc = g_str_has_prefix(text_attribute(unit, DW_AT_producer) ?: "", "GNU ");
	for (size_t i = first; is_gcc && i < frames->len; i++)
		all[i].discriminator = 0;
}
