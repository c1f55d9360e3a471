#include "symbols/data_type.h"

#include <dwarf.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

/* Damaged entries may refer to each other in a circle. */
#define MAX_DEPTH 32
#define MAX_CHILDREN 65536
#define MAX_DIMENSIONS 8

struct data_type data_type_of(Dwarf_Die *entry)
{
	struct data_type type = { 0 };
	Dwarf_Attribute attribute;
	return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), &type.entry)
		       ? type
		       : (struct data_type){ 0 };
}

/* Without typedefs and qualifiers. Returns its tag, or 0. */
static int peel(struct data_type type, Dwarf_Die *bare)
{
	if (!type.entry.addr || dwarf_peel_type(&type.entry, bare))
		return 0;
	Dwarf_Attribute signature;
	dwarf_formref_die(dwarf_attr(bare, DW_AT_signature, &signature), bare);
	return dwarf_tag(bare);
}

struct data_type data_type_target(struct data_type pointer)
{
	Dwarf_Die bare;
	return peel(pointer, &bare) == DW_TAG_pointer_type ? data_type_of(&bare)
							   : (struct data_type){ 0 };
}

uint64_t data_type_size(struct data_type type)
{
	Dwarf_Die bare;
	Dwarf_Word size;
	return peel(type, &bare) && !dwarf_aggregate_size(&bare, &size) ? size : 0;
}

bool data_type_has_members(struct data_type type)
{
	Dwarf_Die bare;
	int tag = peel(type, &bare);
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name, uint64_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &number) ? otherwise : number;
}

#define for_each_child(child, parent)                                           \
	for (int left = dwarf_child(parent, &(child)) ? 0 : MAX_CHILDREN; left; \
	     left = dwarf_siblingof(&(child), &(child)) ? 0 : left - 1)

/* A length of 0 is unknown. Returns how many there are. */
static size_t list_dimensions(Dwarf_Die *array, uint64_t lengths[MAX_DIMENSIONS])
{
	size_t count = 0;
	Dwarf_Die range;
	for_each_child(range, array) {
		if (count < MAX_DIMENSIONS && dwarf_tag(&range) == DW_TAG_subrange_type)
			lengths[count++] =
				number_of(&range, DW_AT_count,
					  number_of(&range, DW_AT_upper_bound, UINT64_MAX) + 1);
	}
	return count;
}

char *data_type_name(struct data_type type)
{
	g_autoptr(GString) suffix = g_string_new(NULL);
	if (type.count)
		g_string_printf(suffix, "[%" PRIu64 "]", type.count);
	for (size_t depth = 0; type.entry.addr && depth < MAX_DEPTH; depth++) {
		const char *name = dwarf_diename(&type.entry);
		int tag = dwarf_tag(&type.entry);
		if (name)
			return g_strconcat(tag == DW_TAG_structure_type ? "struct " : "", name,
					   suffix->str, NULL);
		uint64_t lengths[MAX_DIMENSIONS];
		size_t count = tag == DW_TAG_array_type ? list_dimensions(&type.entry, lengths) : 0;
		for (size_t i = 0; i < count; i++)
			g_string_append_printf(suffix, "[%" PRIu64 "]", lengths[i]);
		if (tag == DW_TAG_pointer_type)
			g_string_prepend(suffix, " *");
		type = data_type_of(&type.entry);
	}
	return NULL;
}

/* Each of these goes one level down to the byte at `*offset`, and returns the type there. */
static struct data_type enter_array(Dwarf_Die *array, uint64_t *offset, GString *path)
{
	struct data_type element = data_type_of(array);
	uint64_t size = data_type_size(element), lengths[MAX_DIMENSIONS];
	size_t count = list_dimensions(array, lengths);
	for (size_t i = 0; i < count; i++) {
		uint64_t stride = size;
		for (size_t inner = i + 1; inner < count; inner++)
			stride *= lengths[inner];
		if (!stride)
			return (struct data_type){ 0 };
		g_string_append_printf(path, "[%" PRIu64 "]", *offset / stride);
		*offset %= stride;
	}
	return element;
}

/* The insides of std::atomic and std::array mean nothing to their users. */
static bool is_reserved(const char *name)
{
	return g_str_has_prefix(name, "_M_") || g_str_has_prefix(name, "__");
}

static struct data_type enter_member(Dwarf_Die *parent, uint64_t *offset, GString *path)
{
	Dwarf_Die child, found = { 0 };
	uint64_t found_start = 0;
	for_each_child(child, parent) {
		int tag = dwarf_tag(&child);
		if (tag != DW_TAG_member && tag != DW_TAG_inheritance)
			continue;
		uint64_t bit = number_of(&child, DW_AT_data_bit_offset, UINT64_MAX);
		uint64_t start = number_of(&child, DW_AT_data_member_location, bit / 8);
		uint64_t size = data_type_size(data_type_of(&child));
		/* An empty base overlaps a member, and a last array may have any length. */
		if (start <= *offset && (*offset - start < size || !size) &&
		    (!found.addr || start > found_start || tag == DW_TAG_member || size > 1)) {
			found = child;
			found_start = start;
		}
	}
	if (!found.addr)
		return (struct data_type){ 0 };
	const char *name = dwarf_diename(&found);
	if (name && !is_reserved(name))
		g_string_append_printf(path, ".%s", name);
	*offset -= found_start;
	return data_type_of(&found);
}

static char *path_to(struct data_type type, uint64_t offset)
{
	GString *path = g_string_new(NULL);
	uint64_t size = data_type_size(type);
	if (type.count && size) {
		g_string_printf(path, "[%" PRIu64 "]", offset / size);
		offset %= size;
	}
	for (size_t depth = 0; depth < MAX_DEPTH; depth++) {
		Dwarf_Die bare;
		if (peel(type, &bare) == DW_TAG_array_type)
			type = enter_array(&bare, &offset, path);
		else if (data_type_has_members(type))
			type = enter_member(&bare, &offset, path);
		else
			break;
	}
	return g_string_free(path, false);
}

char *data_type_field(struct data_type type, uint64_t start, uint64_t end)
{
	g_autofree char *first = path_to(type, start);
	g_autofree char *last = path_to(type, end - 1);
	if (!*first)
		return NULL;
	return !*last || g_str_equal(first, last) ? g_steal_pointer(&first)
						  : g_strconcat(first, " to ", last, NULL);
}
