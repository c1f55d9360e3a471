#include "agent/code_map.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/block_filter.h"
#include "agent/channel.h"
#include "agent/process.h"
#include "agent/site.h"

#pragma weak _dl_find_object

#define MAX_MAPPINGS (1 << 16)
#define LINE_CAPACITY (2 * AGENT_MAX_TEXT)
/* A walk through wrong data finds many addresses that are in no mapping. */
#define RESCAN_INTERVAL_NS 20000000
#define FILE_KEY_BIT (UINT64_C(1) << 63)

struct code_mapping {
	struct address_range range;
	uint64_t offset;
	uint32_t file;
	const void *link_map; /* NULL if the loader knows nothing of it */
};

struct code_map {
	int64_t missed_at; /* when a scan last failed to find an address */
	size_t count;
	char text[LINE_CAPACITY];
	struct code_mapping mappings[MAX_MAPPINGS];
};

static const void *link_map_at(uint64_t address)
{
	struct dl_find_object found;
	return _dl_find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
}

/* Reads a number and the character after it. */
static uint64_t take_number(const char **text, unsigned base)
{
	uint64_t number = 0;
	for (;;) {
		char c = **text;
		*text += c != '\0';
		unsigned digit = c >= 'a' ? c - 'a' + 10U : c - '0' + 0U;
		if (digit >= base || c == ':')
			return number;
		number = number * base + digit;
	}
}

static enum agent_file_role role_at(uint64_t address)
{
	if (range_holds(next.agent, address))
		return FILE_AGENT;
	return range_holds(next.loader, address) ? FILE_LOADER : FILE_ORDINARY;
}

/* A library that is loaded again and again stays one file, unless it was rewritten in between. */
static uint32_t intern_file(struct agent_file_record *file, const char *path)
{
	struct stat status = { 0 };
	system_call(stat, path, &status);
	const uint64_t facts[] = {
		file->device_major, file->device_minor,	   file->inode,
		status.st_size,	    status.st_mtim.tv_sec, status.st_mtim.tv_nsec
	};
	uint64_t key = 0;
	for (size_t i = 0; i < LENGTH_OF(facts); i++) {
		key = (key ^ facts[i]) * UINT64_C(0xff51afd7ed558ccd);
		key ^= key >> 32;
	}
	uint32_t id = key_map_find(&process.interned, key | FILE_KEY_BIT);
	if (!id && (id = process_log(RECORD_FILE, file, sizeof(*file), path)))
		key_map_set(&process.interned, key | FILE_KEY_BIT, id);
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

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static void take_line(const char *line)
{
	struct code_map *map = process.code_map;
	struct agent_file_record file = { .start = take_number(&line, 16) };
	file.end = take_number(&line, 16);
	if (strlen(line) < sizeof("r-xp") || line[2] != 'x')
		return;
	line += sizeof("r-xp");
	file.offset = take_number(&line, 16);
	file.device_major = take_number(&line, 16);
	file.device_minor = take_number(&line, 16);
	file.inode = take_number(&line, 10);
	file.role = role_at(file.start);
	line += strspn(line, " ");

	struct code_mapping mapping = { { file.start, file.end },
					.link_map = link_map_at(file.start) };
	const struct code_mapping *known = mapping_at(file.start);
	if (known && known->link_map && known->link_map == mapping.link_map &&
	    known->range.end >= file.end)
		return;
	if (file.inode || !strcmp(line, "[vdso]"))
		mapping.file = intern_file(&file, line);
	mapping.offset = mapping.file ? file.offset : file.start;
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
	long fd = system_call(open, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	size_t held = 0;
	for (long count;
	     (count = system_call(read, fd, map->text + held, LINE_CAPACITY - held)) > 0;) {
		char *line = map->text;
		held += count;
		for (char *end; (end = memchr(line, '\n', held)); line = end + 1) {
			*end = '\0';
			take_line(line);
			held -= end + 1 - line;
		}
		memmove(map->text, line, held);
	}
	system_call(close, fd);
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
	const struct code_mapping *mapping = mapping_at(address);
	const void *link_map = link_map_at(address);
	bool is_new_library = link_map && (!mapping || mapping->link_map != link_map);
	if (is_new_library || (!mapping && system_can_read(address & -8) &&
			       (!process.code_map->missed_at ||
				system_now() - process.code_map->missed_at > RESCAN_INTERVAL_NS))) {
		scan();
		mapping = mapping_at(address);
		if (!mapping)
			process.code_map->missed_at = system_now();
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
