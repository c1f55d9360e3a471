#include "injected/agent/code_map.h"

#include <dlfcn.h>
#include <string.h>

#include "injected/agent/block_filter.h"
#include "injected/agent/channel.h"
#include "injected/agent/process.h"
#include "injected/agent/site.h"
#include "injected/shared/maps.h"

#pragma weak _dl_find_object

#define MAX_MAPPINGS (1 << 16)
/* A walk through wrong data finds many addresses that are in no mapping. */
#define RESCAN_INTERVAL_NS 20000000

struct code_mapping {
	struct address_range range;
	uint64_t offset;
	uint32_t file;
	const void *link_map; /* NULL if the loader knows nothing of it */
};

struct code_map {
	int64_t missed_at; /* when a scan last failed to find an address */
	size_t count;
	char text[MAPS_BUFFER_SIZE];
	struct code_mapping mappings[MAX_MAPPINGS];
};

static const void *link_map_at(uint64_t address)
{
	struct dl_find_object found;
	return _dl_find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
}

static enum agent_file_role role_at(uint64_t address)
{
	if (range_holds(next.agent, address))
		return FILE_AGENT;
	return range_holds(next.loader, address) ? FILE_LOADER : FILE_ORDINARY;
}

static uint32_t intern_file(const struct link_mapping *mapping, const char *path)
{
	struct agent_file_record file = { .mapping = *mapping, role_at(mapping->start) };
	uint64_t key = maps_identify_file(mapping, path);
	uint32_t id = key_map_find(&process.interned, key);
	if (!id && (id = process_log(RECORD_FILE, &file, sizeof(file), path)))
		key_map_set(&process.interned, key, id);
	return id;
}

static struct code_mapping *mapping_at(uint64_t address)
{
	struct code_map *map = process.code_map;
	for (size_t i = 0; i < map->count; i++) {
		if (range_holds(map->mappings[i].range, address))
			return &map->mappings[i];
	}
	return NULL;
}

static void remove_overlapping(struct address_range range)
{
	struct code_map *map = process.code_map;
	for (size_t i = map->count; i--;) {
		struct address_range other = map->mappings[i].range;
		if (other.start < range.end && range.start < other.end)
			map->mappings[i] = map->mappings[--map->count];
	}
}

static void take_mapping(void *context, const struct link_mapping *file, const char *permissions,
			 const char *path)
{
	struct code_map *map = context;
	struct code_mapping mapping = { { file->start, file->end },
					.link_map = link_map_at(file->start) };
	const struct code_mapping *known = mapping_at(file->start);
	if (known && known->link_map && known->link_map == mapping.link_map &&
	    known->range.end >= file->end)
		return;
	if (file->inode || !strcmp(path, "[vdso]"))
		mapping.file = intern_file(file, path);
	mapping.offset = mapping.file ? file->offset : file->start;
	if (!known || known->file != mapping.file)
		site_forget(mapping.range);
	remove_overlapping(mapping.range);
	if (mapping.link_map)
		block_filter_pin(mapping.link_map);
	if (map->count < MAX_MAPPINGS)
		map->mappings[map->count++] = mapping;
}

static void scan(void)
{
	struct code_map *map = process.code_map;
	uint32_t file_count = process.counts[RECORD_FILE];
	maps_visit_code(map->text, take_mapping, map);
	if (process.counts[RECORD_FILE] != file_count)
		channel_ask(&(struct question){ .type = REQUEST_READ_LOG }, NULL);
}

bool code_map_start(void)
{
	process.code_map = process_map(sizeof(*process.code_map));
	if (process.code_map)
		scan();
	return process.code_map;
}

bool code_map_find(uint64_t address, struct code_place *place)
{
	struct code_mapping *mapping = mapping_at(address);
	const void *link_map = link_map_at(address);
	bool is_new_library = link_map && (!mapping || mapping->link_map != link_map);
	if (is_new_library || (!mapping && system_can_read(address & -8) &&
			       (!process.code_map->missed_at ||
				system_now() - process.code_map->missed_at > RESCAN_INTERVAL_NS))) {
		scan();
		mapping = mapping_at(address);
		if (!mapping)
			process.code_map->missed_at = system_now();
		/* In a program with gaps, the loader owns to a segment but not to its whole page.
		 */
		else if (!mapping->link_map)
			mapping->link_map = link_map;
	}
	/* Without /proc, a new library can still be unwound, though not named. */
	*place = (struct code_place){ .offset = address };
	if (mapping && (!link_map || mapping->link_map == link_map))
		*place = (struct code_place){ mapping->file,
					      address - mapping->range.start + mapping->offset };
	return mapping || link_map;
}

void code_map_notice_free(const void *block)
{
	struct code_map *map = process.code_map;
	for (size_t i = map->count; i--;) {
		if (map->mappings[i].link_map != block)
			continue;
		site_forget(map->mappings[i].range);
		map->mappings[i] = map->mappings[--map->count];
		process_start_generation();
	}
}
