#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "symbols/debug_package.h"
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
	GArray *ranges; /* whose values index `scopes`; each reaches as far as the next */
};

struct unit {
	Dwarf_Die entry;
	size_t size;
	GArray *functions; /* of function_scopes; NULL until an address falls in the unit */
	GArray *ranges;
};

struct debug_info {
	struct dwarf_file main;
	struct dwarf_file shared;
	struct debug_package *package; /* or NULL */
	GArray *units;
	GArray *ranges;
	struct line_tables *lines;
	GHashTable *demangled; /* by the address of a symbol or declaration inside libdw */
	size_t size;
	size_t parsed_size;
	bool is_split;
};

static bool open_dwarf(struct dwarf_file *opened, struct image_file *file)
{
	SCOPED(image_file_use) use = image_file_use(file);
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
static Dwarf *open_shared_file(struct debug_info *info, struct image_file *file)
{
	if (file && open_dwarf(&info->shared, file)) {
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

static size_t size_of_unit(Dwarf *dwarf, Dwarf_Die *unit)
{
	Dwarf_Off start = dwarf_dieoffset(unit) - dwarf_cuoffset(unit), end;
	return dwarf_nextcu(dwarf, start, &end, NULL, NULL, NULL, NULL) ? 0 : end - start;
}

static void list_units(struct debug_info *info)
{
	struct unit unit = { 0 };
	uint8_t type;
	for (Dwarf_CU *at = NULL;
	     !dwarf_get_units(info->main.dwarf, at, &at, NULL, &type, &unit.entry, NULL);) {
		if (!unit.entry.addr)
			continue;
		info->is_split |= type == DW_UT_skeleton;
		if (!add_entry_ranges(info->ranges, &unit.entry, info->units->len))
			continue;
		unit.size = size_of_unit(info->main.dwarf, &unit.entry);
		info->size += unit.size;
		g_array_append_val(info->units, unit);
	}
}

struct debug_info *debug_info_from_files(const struct debug_files *files)
{
	struct debug_info *info = g_new0(struct debug_info, 1);
	info->units = g_array_new(false, false, sizeof(struct unit));
	info->ranges = ranges_new();
	info->demangled = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (open_dwarf(&info->main, files->main)) {
		info->lines =
			line_tables_new(info->main.dwarf, open_shared_file(info, files->shared));
		list_units(info);
	}
	if (info->is_split && files->package)
		info->package = debug_package_new(files->package);
	ranges_sort(info->ranges);
	if (!info->units->len)
		g_clear_pointer(&info, debug_info_free);
	return info;
}

struct debug_info *debug_info_new(struct image_file *file, const struct debug_search *search,
				  const char *root)
{
	SCOPED(debug_files) files;
	return debug_files_init(&files, file, file, search, root) ? debug_info_from_files(&files)
								  : NULL;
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
	g_clear_pointer(&info->package, debug_package_free);
	close_dwarf(&info->main);
	close_dwarf(&info->shared);
	g_free(info);
}

size_t debug_info_size(const struct debug_info *info)
{
	return info->size;
}

size_t debug_info_parsed_size(const struct debug_info *info)
{
	return info->parsed_size;
}

bool debug_info_is_split(const struct debug_info *info)
{
	return info->is_split;
}

/* Lowers `*same_until` to where the result may change. */
static const struct range *find_range(const GArray *ranges, uint64_t address, uint64_t *same_until)
{
	size_t next = ranges_count_up_to(ranges, address);
	if (next < ranges->len)
		*same_until = MIN(*same_until, ranges_at(ranges, next)->start);
	const struct range *range = ranges_find(ranges, address);
	if (range)
		*same_until = MIN(*same_until, range->end);
	return range;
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

/* Cuts nested ranges into pieces, each with the value of the last range that holds it, or 0. */
static GArray *flatten(const GArray *nested)
{
	GArray *pieces = ranges_new();
	ranges_add(pieces, 0, UINT64_MAX, 0);
	for (size_t i = 0; i < nested->len; i++) {
		ranges_add(pieces, ranges_at(nested, i)->start, UINT64_MAX, 0);
		ranges_add(pieces, ranges_at(nested, i)->end, UINT64_MAX, 0);
	}
	ranges_sort(pieces);
	for (size_t i = 0; i < nested->len; i++) {
		const struct range *range = ranges_at(nested, i);
		for (size_t at = ranges_count_up_to(pieces, range->start) - 1;
		     ranges_at(pieces, at)->start < range->end; at++)
			ranges_at(pieces, at)->value = range->value;
	}
	return pieces;
}

static const GArray *function_ranges(struct debug_info *info, struct unit *unit)
{
	if (!unit->functions) {
		info->parsed_size += unit->size;
		unit->functions = g_array_new(false, false, sizeof(struct function_scopes));
		unit->ranges = ranges_new();
		/* With split DWARF, the unit is a skeleton and its entries are in a .dwo file. */
		if (info->package)
			debug_package_link(info->package, &unit->entry);
		Dwarf_Die split = { 0 };
		dwarf_cu_info(unit->entry.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
		index_functions(unit, split.addr ? &split : &unit->entry, 0, &(uintptr_t){ 0 });
		ranges_sort(unit->ranges);
	}
	return unit->ranges;
}

static struct function_scopes *find_function(struct debug_info *info, struct unit *unit,
					     uint64_t address, uint64_t *same_until)
{
	const struct range *range = find_range(function_ranges(info, unit), address, same_until);
	if (!range)
		return NULL;
	struct function_scopes *function =
		&g_array_index(unit->functions, struct function_scopes, range->value);
	if (!function->scopes) {
		function->scopes = g_array_new(false, false, sizeof(struct scope));
		function->ranges = ranges_new();
		add_scope(function, &function->entry, 0);
		index_scopes(function, &function->entry, 0, 0, &(uintptr_t){ 0 });
		g_autoptr(GArray) nested = function->ranges;
		function->ranges = flatten(nested);
	}
	return function;
}

Dwarf *debug_info_dwarf(const struct debug_info *info)
{
	return info->main.dwarf;
}

bool debug_info_function(struct debug_info *info, uint64_t address, Dwarf_Die *entry)
{
	const struct range *range = ranges_find(info->ranges, address);
	const struct function_scopes *function =
		range ? find_function(info, &g_array_index(info->units, struct unit, range->value),
				      address, &(uint64_t){ UINT64_MAX })
		      : NULL;
	if (function)
		*entry = function->entry;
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

static bool is_ada(Dwarf_Die *entry)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(entry, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
	return language == DW_LANG_Ada83 || language == DW_LANG_Ada95;
}

static const char *function_name(struct debug_info *info, Dwarf_Die *entry)
{
	const char *symbol = symbol_of(entry);
	const char *plain = text_attribute(entry, DW_AT_name);
	bool in_ada = plain && strstr(plain, "__") && is_ada(entry);
	symbol = in_ada ? plain : symbol;
	if (symbol ? !in_ada && !demangle_applies(symbol)
		   : !plain || !scoped_name_applies(entry, plain))
		return plain;
	void *key = symbol ? (void *)symbol : scoped_name_declaration(*entry).addr;
	char *name = g_hash_table_lookup(info->demangled, key);
	if (!name) {
		name = symbol ? demangle_knowing(symbol, in_ada) : scoped_name(entry);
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

uint64_t debug_info_find(struct debug_info *info, uint64_t address, GArray *frames)
{
	uint64_t same_until = UINT64_MAX;
	const struct range *range = find_range(info->ranges, address, &same_until);
	if (!range)
		return same_until;
	struct unit *unit = &g_array_index(info->units, struct unit, range->value);
	struct source_frame place = { 0 };
	place.source =
		line_tables_find(info->lines, &unit->entry, address, &place.line, &same_until);

	struct function_scopes *function = find_function(info, unit, address, &same_until);
	if (!function) {
		g_array_append_val(frames, place);
		return same_until;
	}
	size_t first = frames->len;
	for (uint32_t index = find_range(function->ranges, address, &same_until)->value;;) {
		const struct scope *scope = described_scope(info, function->scopes, index);
		struct source_frame frame = scope->frame;
		frame.source = place.source;
		frame.line = place.line;
		frame.discriminator = place.discriminator;
		g_array_insert_val(frames, first, frame);
		if (!index)
			return same_until;
		place = scope->frame;
		index = scope->parent;
	}
}

void debug_info_bounds(struct debug_info *info, uint64_t address, uint64_t *start, uint64_t *end)
{
	const struct range *range = ranges_find(info->ranges, address);
	if (range)
		range = ranges_find(function_ranges(info, &g_array_index(info->units, struct unit,
									 range->value)),
				    address);
	if (range) {
		*start = range->start;
		*end = range->end;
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
