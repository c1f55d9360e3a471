#include "injected/agent/code_map.h"

#include <string.h>

#include "injected/agent/block_filter.h"
#include "injected/agent/host.h"
#include "injected/agent/process.h"
#include "injected/agent/python.h"
#include "injected/agent/site.h"
#include "injected/shared/member.h"

#define MAX_MAPPINGS (1 << 16)
/* A walk through wrong data finds many addresses that are in no mapping. */
#define RETRY_INTERVAL_NS 20000000
#define REMEMBERED_MISSES 251

struct code_mapping {
	struct address_range range;
	uint64_t offset;
	uint32_t file;
	bool starts_coroutines;
	struct unwind_tables tables;
	const void *link_map; /* NULL if the loader knows nothing of it */
};

/* An address that was in no known mapping. */
struct miss {
	uint64_t address;
	int64_t time;
};

struct code_map {
	int64_t missed_at;   /* when the recorder last failed to find an address */
	int64_t insisted_at; /* in vain */
	struct miss misses[REMEMBERED_MISSES];
	size_t count;
	struct code_mapping mappings[MAX_MAPPINGS]; /* sorted */
};

static bool has_unloaded;

static enum agent_file_role role_at(uint64_t address)
{
	if (range_holds(places.agent, address))
		return FILE_AGENT;
	return range_holds(places.loader, address) ? FILE_LOADER : FILE_ORDINARY;
}

static struct code_mapping *first_ending_after(uint64_t address)
{
	struct code_mapping *low = process.code_map->mappings;
	for (struct code_mapping *high = low + process.code_map->count; low < high;) {
		struct code_mapping *middle = low + (high - low) / 2;
		if (middle->range.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct code_mapping *end_of_mappings(void)
{
	return process.code_map->mappings + process.code_map->count;
}

static void remove_mapping(struct code_mapping *mapping)
{
	process.code_map->count--;
	memmove(mapping, mapping + 1, (end_of_mappings() - mapping) * sizeof(*mapping));
}

static const struct code_mapping *add_mapping(struct code_mapping mapping)
{
	struct code_mapping *place = first_ending_after(mapping.range.start);
	while (place < end_of_mappings() && place->range.start < mapping.range.end) {
		/* Generated code keeps its sites when its mapping grows. */
		if (place->file || mapping.file)
			site_forget(place->range);
		remove_mapping(place);
	}
	if (process.code_map->count == MAX_MAPPINGS)
		return NULL;
	python_adopt();
	if (mapping.link_map)
		block_filter_pin(mapping.link_map);
	memmove(place + 1, place, (end_of_mappings() - place) * sizeof(*place));
	process.code_map->count++;
	*place = mapping;
	return place;
}

static const struct code_mapping *ask_for_mapping(uint64_t address, const void *link_map)
{
	bool may_have_changed = __atomic_exchange_n(&has_unloaded, false, __ATOMIC_RELAXED);
	struct question question = { .type = REQUEST_MAPPING,
				     .words = { address, may_have_changed, role_at(address) } };
	struct link_reply reply;
	const uint64_t *words = reply.words;
	if (member_ask_for_mapping(&question, address, &reply) && words[MAPPING_START] <= address &&
	    address < words[MAPPING_END])
		return add_mapping((struct code_mapping){
			.range = { words[MAPPING_START], words[MAPPING_END] },
			.offset = words[MAPPING_OFFSET],
			.file = words[MAPPING_FILE],
			.tables = { .start = words[MAPPING_TABLES_START],
				    .end = words[MAPPING_TABLES_END],
				    .is_indexed =
					    words[MAPPING_FLAGS] & MAPPING_HAS_INDEXED_TABLES },
			.starts_coroutines = words[MAPPING_FLAGS] & MAPPING_STARTS_COROUTINES,
			.link_map = link_map,
		});
	has_unloaded |= may_have_changed;
	process.code_map->missed_at = system_now();
	return NULL;
}

/* A compiler maps new code all the time, so a miss elsewhere must not hide what looks like code. */
static const struct code_mapping *ask_if_promising(uint64_t address, bool is_return)
{
	int64_t now = system_now();
	struct miss *miss = &process.code_map->misses[address % REMEMBERED_MISSES];
	if (miss->address == address && now - miss->time <= RETRY_INTERVAL_NS)
		return NULL;
	int64_t missed_at = process.code_map->missed_at;
	bool has_just_missed = missed_at && now - missed_at <= RETRY_INTERVAL_NS;
	bool is_promising = system_can_read(address) &&
			    (!has_just_missed || !is_return || site_may_follow_call(address + 1));
	const struct code_mapping *mapping = is_promising ? ask_for_mapping(address, NULL) : NULL;
	if (!mapping)
		*miss = (struct miss){ .address = address, .time = now };
	return mapping;
}

bool code_map_start(void)
{
	return (process.code_map = process_map(sizeof(*process.code_map)));
}

bool code_map_find(uint64_t address, bool is_return, struct code_place *place)
{
	const struct code_mapping *mapping = first_ending_after(address);
	const void *link_map = host_library_at(address);
	if (mapping == end_of_mappings() || mapping->range.start > address ||
	    (link_map && mapping->link_map != link_map))
		mapping = NULL;
	if (!mapping)
		mapping = link_map ? ask_for_mapping(address, link_map)
				   : ask_if_promising(address, is_return);
	/* Without the recorder's answer, a library can still be unwound, though not named. */
	*place = (struct code_place){ .offset = address };
	if (mapping && mapping->file)
		*place = (struct code_place){ .file = mapping->file,
					      .starts_coroutines = mapping->starts_coroutines,
					      .offset = address - mapping->range.start +
							mapping->offset };
	return mapping || link_map;
}

/* A protection key can hide code from a signal's handler, and a trap's return follows no call. */
bool code_map_insist(uint64_t address)
{
	struct code_map *map = process.code_map;
	int64_t now = system_now();
	if (address < PAGE_SIZE || address > SITE_MAX_ADDRESS ||
	    (map->insisted_at && now - map->insisted_at <= RETRY_INTERVAL_NS))
		return false;
	process_lock();
	const struct code_mapping *known = first_ending_after(address);
	bool is_new = (known == end_of_mappings() || known->range.start > address) &&
		      ask_for_mapping(address, NULL);
	if (!is_new)
		map->insisted_at = now;
	process_unlock();
	return is_new;
}

bool code_map_find_tables(uint64_t address, struct unwind_tables *tables)
{
	const struct code_mapping *mapping = first_ending_after(address);
	if (mapping == end_of_mappings() || mapping->range.start > address)
		return false;
	*tables = mapping->tables;
	return tables->start;
}

static void forget_mapping(struct code_mapping *mapping)
{
	site_forget(mapping->range);
	python_notice_unmapping(mapping->range);
	remove_mapping(mapping);
	code_map_notice_unloading();
	process_start_generation();
}

void code_map_forget(struct address_range range)
{
	code_map_notice_unloading();
	for (struct code_mapping *mapping = first_ending_after(range.start);
	     mapping < end_of_mappings() && mapping->range.start < range.end;)
		forget_mapping(mapping);
}

void code_map_notice_free(const void *block)
{
	if (!block_filter_may_hold(block))
		return;
	for (struct code_mapping *mapping = end_of_mappings();
	     mapping-- > process.code_map->mappings;) {
		if (mapping->link_map == block)
			forget_mapping(mapping);
	}
}

void code_map_notice_unloading(void)
{
	__atomic_store_n(&has_unloaded, true, __ATOMIC_RELAXED);
	if (process.shared)
		__atomic_fetch_add(&process.shared->unload_count, 1, __ATOMIC_RELAXED);
}
