#include "heap/resident_map.h"

#include <string.h>

#include "heap/block_extent.h"
#include "os/proc_maps.h"

#define MAX_GUARD_SIZE (64 << 10)
#define TOP_OF_HEAP_SIZE (1 << 20)
#define GLIBC_ARENA_SIZE (64 << 20)
/* The pages of a larger mapping are listed only if it has blocks. */
#define MAX_LISTED_SIZE (UINT64_C(1) << 30)

struct survey {
	struct resident_map *map;
	struct block_reader *reader;
	const struct resident_evidence *evidence;
	GArray *doubtful;
	uint64_t end_of_guard;
};

static bool is_tallys(const struct proc_mapping *mapping)
{
	const char *name = strrchr(mapping->path, '/') ?: "";
	return (mapping->is_kept_from_dumps && mapping->is_kept_from_forks && mapping->is_sparse) ||
	       g_str_equal(name, "/memfd:" POOLS_FILE_NAME) ||
	       g_str_has_prefix(name, "/tally-agent") || g_str_has_prefix(name, "/memfd:tally-");
}

static bool is_shared_memory(const struct proc_mapping *mapping)
{
	static const char *const prefixes[] = { "/dev/zero", "/dev/shm/", "/SYSV",
						"/memfd:", "[anon_shmem" };
	for (size_t i = 0; mapping->is_shared && i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(mapping->path, prefixes[i]))
			return true;
	}
	return false;
}

/* A thread's stack follows a guard. Since Linux 6.7, MAP_STACK also rules out huge pages. */
static bool looks_like_stack(const struct survey *survey, const struct proc_mapping *mapping,
			     bool is_programs)
{
	bool has_guard = mapping->start == survey->end_of_guard;
	bool has_small_pages = mapping->is_sparse && !mapping->is_unreserved;
	if (is_programs)
		return has_guard && has_small_pages;
	return has_small_pages || (has_guard && !mapping->is_unreserved);
}

static bool is_no_proof_of_heap(void *context, const struct live_block *blocks, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		/* glibc gives larger ones a mapping each, which the kernel joins to any other. */
		if (!blocks[i].is_glibcs || blocks[i].size < TARGET_PAGE_SIZE / 2)
			return false;
	}
	return true;
}

static bool has_live_heap(struct block_reader *reader, struct target_range range)
{
	return target_ranges_overlap(reader->used, range) &&
	       !block_reader_visit(reader, range, BLOCKS_LIVE, is_no_proof_of_heap, NULL);
}

/* The table remembers freed blocks only to a page or so beyond a range's ends. */
static bool has_had_blocks(const struct block_reader *reader, struct target_range range)
{
	return target_ranges_overlap(reader->used,
				     (struct target_range){ range.start + TARGET_PAGE_SIZE,
							    range.end - TARGET_PAGE_SIZE });
}

/* `range` is a part of `mapping` that the program has mapped itself, or one that it has not. */
static enum resident_part classify(const struct survey *survey, const struct proc_mapping *mapping,
				   struct target_range range, bool is_programs)
{
	struct block_reader *reader = survey->reader;
	bool may_be_heap = !survey->evidence->has_unseen_blocks &&
			   (reader->pieces->len || reader->process->sample_bytes);
	bool is_arena = mapping->start % GLIBC_ARENA_SIZE == 0 && mapping->is_unreserved &&
			(reader->has_glibcs || !reader->pieces->len);
	if (g_str_equal(mapping->path, "[stack]"))
		return RESIDENT_STACKS;
	if (!is_programs && (is_arena || g_str_equal(mapping->path, "[heap]")))
		return may_be_heap ? RESIDENT_KEPT : RESIDENT_ANONYMOUS;
	if (may_be_heap && has_live_heap(reader, range))
		return RESIDENT_KEPT;
	if (looks_like_stack(survey, mapping, is_programs))
		return RESIDENT_STACKS;
	/* Addresses that glibc has unmapped may be anybody's now. */
	return may_be_heap && !is_programs && reader->has_others && has_had_blocks(reader, range)
		       ? RESIDENT_KEPT
		       : RESIDENT_ANONYMOUS;
}

static GArray *list_resident(struct target_memory *memory, const struct proc_mapping *mapping)
{
	struct target_range range = { mapping->start, mapping->end };
	g_autoptr(GArray) present = target_ranges_new();
	/* A heap mostly fills its mapping from below, and then the pages at its top tell all. */
	int64_t bottom_size = MAX(mapping->resident_bytes - TOP_OF_HEAP_SIZE, 0);
	struct target_range bottom = { range.start, MIN(range.start + bottom_size, range.end) };
	g_autoptr(GArray) top = target_ranges_new();
	target_memory_list_pages(memory, (struct target_range){ bottom.end, range.end },
				 PAGES_PRESENT, top);
	if (bottom_size + target_ranges_size(top) == mapping->resident_bytes)
		target_ranges_append(present, bottom);
	else
		target_memory_list_pages(memory, bottom, PAGES_PRESENT, present);
	for (size_t i = 0; i < top->len; i++)
		target_ranges_append(present, target_ranges_at(top, i));
	int64_t excess = target_ranges_size(present) - mapping->resident_bytes;
	if (excess <= 0)
		return g_steal_pointer(&present);
	/* What was only read is the kernel's page of zeros, which looks like one shared with a
	 * fork. */
	g_autoptr(GArray) exclusive = target_ranges_new();
	target_memory_list_pages(memory, range, PAGES_EXCLUSIVE, exclusive);
	return g_array_ref(mapping->resident_bytes - target_ranges_size(exclusive) < excess
				   ? exclusive
				   : present);
}

/* Adds the `pages` within `range`, and returns their size. Those in `older` may hold old blocks. */
static int64_t add_runs(struct survey *survey, const GArray *pages, struct target_range range,
			enum resident_part part, const GArray *older)
{
	int64_t size = 0;
	for (uint64_t at = range.start, until; at < range.end; at = until) {
		until = range.end;
		if (!target_ranges_hold(pages, at, &until))
			continue;
		bool is_older = older && target_ranges_hold(older, at, &until);
		struct resident_run run = { .start = at,
					    .end = until,
					    .part = is_older ? RESIDENT_OLDER : part };
		g_array_append_val(survey->map->runs, run);
		survey->map->bytes[run.part] += (int64_t)(until - at);
		size += (int64_t)(until - at);
	}
	return size;
}

static void add_anonymous(struct survey *survey, const struct proc_mapping *mapping)
{
	struct target_range whole = { mapping->start, mapping->end };
	bool is_listed = whole.end - whole.start <= MAX_LISTED_SIZE ||
			 target_ranges_overlap(survey->reader->used, whole);
	g_autoptr(GArray) pages =
		is_listed ? list_resident(survey->reader->memory, mapping) : target_ranges_new();
	int64_t unlisted = mapping->resident_bytes;
	enum resident_part last_part = RESIDENT_ANONYMOUS;
	for (uint64_t at = whole.start, until; at < whole.end; at = until) {
		until = whole.end;
		bool is_programs = target_ranges_hold(survey->evidence->own_mappings, at, &until);
		struct target_range range = { at, until };
		enum resident_part part = classify(survey, mapping, range, is_programs);
		const GArray *older = NULL;
		if (part == RESIDENT_KEPT)
			older = survey->doubtful;
		else if (part == RESIDENT_ANONYMOUS && !is_programs)
			older = survey->evidence->older->mapped;
		unlisted -= add_runs(survey, pages, range, part, older);
		last_part = older && target_ranges_overlap(older, range) ? RESIDENT_OLDER : part;
	}
	survey->map->bytes[last_part] += unlisted;
}

/* The pages of a private mapping that were written to no longer belong to its file. */
static void add_backed(struct survey *survey, const struct proc_mapping *mapping)
{
	struct target_range range = { mapping->start, mapping->end };
	enum resident_part part = is_shared_memory(mapping) ? RESIDENT_SHARED : RESIDENT_FILES;
	int64_t *bytes = survey->map->bytes;
	bytes[part] += mapping->resident_bytes - mapping->resident_anonymous_bytes;
	bytes[RESIDENT_ANONYMOUS] += mapping->resident_anonymous_bytes;
	if (!has_live_heap(survey->reader, range))
		return;
	g_autoptr(GArray) pages = list_resident(survey->reader->memory, mapping);
	part = mapping->is_shared ? part : RESIDENT_ANONYMOUS;
	int64_t counted_twice = add_runs(survey, pages, range, part, NULL);
	bytes[part] -= counted_twice;
}

static void add_mapping(void *context, const struct proc_mapping *mapping)
{
	struct survey *survey = context;
	if (!mapping->protection && mapping->end - mapping->start <= MAX_GUARD_SIZE)
		survey->end_of_guard = mapping->end;
	if (!mapping->resident_bytes)
		return;
	survey->map->bytes[RESIDENT_TOTAL] += mapping->resident_bytes;
	if (is_tallys(mapping))
		survey->map->bytes[RESIDENT_TALLY] += mapping->resident_bytes;
	else if (mapping->inode || mapping->is_shared || g_str_equal(mapping->path, "[vdso]"))
		add_backed(survey, mapping);
	else
		add_anonymous(survey, mapping);
}

bool resident_map_init(struct resident_map *map, struct block_reader *reader,
		       const struct resident_evidence *evidence)
{
	*map = (struct resident_map){ .runs = g_array_new(false, false,
							  sizeof(struct resident_run)) };
	g_autoptr(GArray) doubtful = older_memory_list_doubtful(evidence->older, reader);
	struct survey survey = {
		.map = map, .reader = reader, .evidence = evidence, .doubtful = doubtful
	};
	return proc_maps_visit(reader->process->pid, PROC_MAPS_USE, add_mapping, &survey);
}

void resident_map_deinit(struct resident_map *map)
{
	g_array_unref(map->runs);
}
