#include "injected/translator/regions.h"

#include <string.h>

#include "injected/shared/key_map.h"
#include "injected/shared/system.h"
#include "injected/translator/memory.h"
#include "injected/translator/recorder.h"

#define MAX_REGIONS (1 << 20)
#define FILE_TAG (UINT64_C(1) << 63)
#define GENERATED_TAG (UINT64_C(1) << 62)
#define NAME_TAG (UINT64_C(1) << 61)
#define EAGER_QUESTIONS 16

/* Sorted. Filled from the kernel's list when code first runs in one. */
static struct region *regions;
static size_t region_count;
static struct key_map files_and_strays;
static uint32_t generated_code_depth;
static bool any_may_change;
static bool has_changed; /* since the recorder last read the kernel's list */

void regions_start(void)
{
	regions = memory_map(MAX_REGIONS * sizeof(*regions));
	key_map_init(&files_and_strays);
}

void regions_distrust(void)
{
	any_may_change = true;
}

static size_t first_ending_after(uint64_t address)
{
	size_t low = 0;
	for (size_t high = region_count; low < high;) {
		size_t middle = (low + high) / 2;
		if (regions[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void replace(size_t at, size_t old_count, const struct region *new_regions, size_t new_count)
{
	if (region_count + new_count > MAX_REGIONS)
		recorder_give_up("the program has too many executable mappings", 0);
	memmove(&regions[at + new_count], &regions[at + old_count],
		(region_count - at - old_count) * sizeof(*regions));
	memcpy(&regions[at], new_regions, new_count * sizeof(*regions));
	region_count += new_count - old_count;
}

static struct region part_of(struct region region, uint64_t start, uint64_t end)
{
	start = start > region.start ? start : region.start;
	region.offset += start - region.start;
	region.start = start;
	region.end = end < region.end ? end : region.end;
	return region;
}

static const struct code_file *intern_file(const struct link_reply *reply)
{
	uint32_t id = reply->words[COUNT_MAPPING_FILE];
	struct code_file *file = (struct code_file *)key_map_find(&files_and_strays, FILE_TAG | id);
	if (file || !id)
		return file;
	file = arena_allocate(sizeof(*file));
	key_map_set(&files_and_strays, FILE_TAG | id, (uint64_t)file);
	file->id = id;
	size_t count = reply->words[COUNT_MAPPING_FUNCTIONS];
	if (count && (file->functions = member_map(reply->place, 0))) {
		file->function_count = count;
		file->depths = arena_allocate(count * sizeof(*file->depths));
	}
	return file;
}

static bool discover(uint64_t address, struct region *region)
{
	/* This keeps a jump to nowhere cheap. */
	if (!memory_is_readable(page_start(address), 1))
		return false;
	struct question question = { .type = COUNT_MAPPING,
				     .words = { recorder.log_id, address, has_changed },
				     .may_take_long = true };
	struct link_reply reply;
	/* Without a recorder nothing is counted, and the program has only to run. */
	if (!recorder.log_id || !member_ask_for_mapping(&question, address, &reply)) {
		uint64_t page = page_start(address);
		*region = (struct region){ page, page + PAGE_SIZE, page, .may_change = true };
		return true;
	}
	has_changed = false;
	const uint64_t *words = reply.words;
	const struct code_file *file = intern_file(&reply);
	*region = (struct region){
		.start = words[COUNT_MAPPING_START],
		.end = words[COUNT_MAPPING_END],
		.offset = words[file ? COUNT_MAPPING_OFFSET : COUNT_MAPPING_START],
		.file = file,
		.may_change = words[COUNT_MAPPING_MAY_CHANGE] || any_may_change,
	};
	return region->start <= address && address < region->end;
}

bool regions_find(uint64_t address, struct region *region)
{
	size_t at = first_ending_after(address);
	if (at == region_count || regions[at].start > address) {
		if (!discover(address, region))
			return false;
		*region = part_of(*region, at ? regions[at - 1].end : 0,
				  at < region_count ? regions[at].start : UINT64_MAX);
		replace(at, 0, region, 1);
	}
	*region = regions[at];
	return true;
}

void regions_remove(uint64_t start, uint64_t end, void (*forget)(uint64_t start, uint64_t end))
{
	has_changed = true;
	for (size_t at; start < end && (at = first_ending_after(start)) < region_count &&
			regions[at].start < end;) {
		struct region removed = part_of(regions[at], start, end);
		struct region rest[2];
		size_t count = 0;
		if (regions[at].start < start)
			rest[count++] = part_of(regions[at], 0, start);
		if (regions[at].end > end)
			rest[count++] = part_of(regions[at], end, UINT64_MAX);
		replace(at, 1, rest, count);
		forget(removed.start, removed.end);
	}
}

static uint32_t *intern_depth(uint64_t key)
{
	uint32_t *depth = (uint32_t *)key_map_find(&files_and_strays, key);
	if (!depth)
		key_map_set(&files_and_strays, key,
			    (uint64_t)(depth = arena_allocate(sizeof(*depth))));
	return depth;
}

/* Code that is in no function, or is one of the PLT's many, is a function of its own. */
static uint32_t *depth_of_stray(const struct code_file *file, uint64_t offset)
{
	return intern_depth((uint64_t)file->id << 40 | offset);
}

struct function_place regions_generated_function_at(uint64_t address)
{
	/* A program that writes no names is asked about less and less often. */
	static uint64_t misses;
	bool asks = misses < EAGER_QUESTIONS || !(misses & (misses - 1));
	uint64_t function =
		asks ? recorder_ask(COUNT_NAME_CODE, address, NULL, NULL) : GENERATED_WITHOUT_NAMES;
	misses = function == GENERATED_WITHOUT_NAMES ? misses + 1 : 0;
	if (misses)
		return (struct function_place){ .depth = &generated_code_depth };
	uint64_t key = function == GENERATED_NOT_YET_NAMED ? address : NAME_TAG | function;
	return (struct function_place){ .depth = intern_depth(GENERATED_TAG | key) };
}

static const struct function_entry *entry_at(const struct code_file *file, uint64_t offset)
{
	size_t low = 0;
	for (size_t high = file ? file->function_count : 0; low < high;) {
		size_t middle = (low + high) / 2;
		if (file->functions[middle].start <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	const struct function_entry *entry = low ? &file->functions[low - 1] : NULL;
	return entry && offset < entry->end && entry->whole < file->function_count ? entry : NULL;
}

bool regions_is_stub(const struct region *region, uint64_t address)
{
	const struct function_entry *entry =
		entry_at(region->file, address - region->start + region->offset);
	return entry && entry->flags & FUNCTION_IS_STUB;
}

struct function_place regions_function_at(const struct region *region, uint64_t address)
{
	const struct code_file *file = region->file;
	if (!file)
		return (struct function_place){ .depth = &generated_code_depth };
	uint64_t offset = address - region->start + region->offset;
	const struct function_entry *entry = entry_at(file, offset);
	if (!entry)
		return (struct function_place){ .depth = depth_of_stray(file, offset) };
	if (entry->flags & FUNCTION_IS_STUB)
		return (struct function_place){ depth_of_stray(file, offset), entry->flags, true,
						true };
	bool is_entry = offset == file->functions[entry->whole].start &&
			!(entry->flags & FUNCTION_HAS_NO_ENTRY);
	return (struct function_place){ &file->depths[entry->whole], entry->flags, is_entry, true };
}
