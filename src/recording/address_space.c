#include "recording/address_space.h"

#include "profile/bisect.h"

static uint64_t last_version;

static struct mapping *mapping_at(const struct address_space *space, size_t position)
{
	return &g_array_index(space->mappings, struct mapping, position);
}

static void release_mapping(void *mapping)
{
	((struct mapping *)mapping)->module->mapping_count--;
}

static void insert_mapping(struct address_space *space, size_t position, struct mapping mapping)
{
	mapping.module->mapping_count++;
	space->version = ++last_version;
	g_array_insert_val(space->mappings, position, mapping);
}

void address_space_init(struct address_space *space, const struct address_space *parent)
{
	*space = (struct address_space){ .mappings = g_array_new(false, false,
								 sizeof(struct mapping)) };
	g_array_set_clear_func(space->mappings, release_mapping);
	for (size_t i = 0; parent && i < parent->mappings->len; i++)
		insert_mapping(space, i, *mapping_at(parent, i));
}

void address_space_deinit(struct address_space *space)
{
	g_array_unref(space->mappings);
}

void address_space_clear(struct address_space *space)
{
	g_array_set_size(space->mappings, 0);
	space->version = 0;
}

static size_t first_ending_after(const struct address_space *space, uint64_t address)
{
	return BISECT(i, space->mappings->len, mapping_at(space, i)->end <= address);
}

/* Makes `address` the border between two mappings; returns the position of the upper one. */
static size_t split_at(struct address_space *space, uint64_t address)
{
	size_t position = first_ending_after(space, address);
	if (position == space->mappings->len || mapping_at(space, position)->start >= address)
		return position;
	struct mapping upper = *mapping_at(space, position);
	upper.offset += address - upper.start;
	upper.start = address;
	mapping_at(space, position)->end = address;
	insert_mapping(space, position + 1, upper);
	return position + 1;
}

void address_space_add(struct address_space *space, struct mapping mapping)
{
	if (mapping.start >= mapping.end)
		return;
	size_t first = split_at(space, mapping.start);
	size_t after = split_at(space, mapping.end);
	if (after > first)
		g_array_remove_range(space->mappings, first, after - first);
	insert_mapping(space, first, mapping);
}

static bool holds(const struct address_space *space, size_t position, uint64_t address)
{
	return position < space->mappings->len && mapping_at(space, position)->start <= address &&
	       address < mapping_at(space, position)->end;
}

const struct mapping *address_space_find(struct address_space *space, uint64_t address)
{
	if (!holds(space, space->last_found, address))
		space->last_found = first_ending_after(space, address);
	return holds(space, space->last_found, address) ? mapping_at(space, space->last_found)
							: NULL;
}

const struct mapping *address_space_find_file(const struct address_space *space, uint64_t start,
					      uint64_t end)
{
	for (size_t i = first_ending_after(space, start);
	     i < space->mappings->len && mapping_at(space, i)->start < end; i++) {
		if (!mapping_at(space, i)->module->is_anonymous)
			return mapping_at(space, i);
	}
	return NULL;
}

uint64_t mapping_bias(const struct mapping *mapping)
{
	/* The ends of a mapping may lie outside its segment. */
	uint64_t half = (mapping->end - mapping->start) / 2;
	return mapping->start + half -
	       image_file_address_of(mapping->module->file, mapping->offset + half);
}
