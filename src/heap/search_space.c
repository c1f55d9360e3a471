#include "heap/search_space.h"

#include <string.h>

#include "os/proc_maps.h"

/* Up to this size, reading a range is quicker than asking which of its pages are touched. */
#define SMALL_RANGE (UINT64_C(4) * TARGET_SLICE_SIZE)

static void add_mapping(void *context, const struct proc_mapping *mapping)
{
	struct search_space *space = context;
	const char *slash = strrchr(mapping->path, '/');
	struct search_mapping added = {
		.range = { .start = mapping->start, .end = mapping->end },
		.name = g_string_chunk_insert_const(space->names,
						    slash ? slash + 1 : mapping->path),
		.protection = mapping->protection,
		.is_shared = mapping->is_shared,
		.is_anonymous = !mapping->inode,
		.is_at_file_start = mapping->inode && !mapping->offset,
		.is_written = mapping->anonymous_bytes,
		.is_agents = mapping->is_kept_from_forks && mapping->is_kept_from_dumps &&
			     mapping->is_sparse,
	};
	g_array_append_val(space->mappings, added);
}

bool search_space_init(struct search_space *space, pid_t tid)
{
	*space = (struct search_space){
		.mappings = g_array_new(false, false, sizeof(struct search_mapping)),
		.names = g_string_chunk_new(TARGET_SLICE_SIZE),
		.roots = target_ranges_new(),
		.holes = target_ranges_new(),
		.dead_stacks = target_ranges_new(),
		.storages = target_ranges_new(),
		.words = g_array_new(false, false, sizeof(uint64_t)),
	};
	return target_memory_init(&space->memory, tid) &&
	       proc_maps_visit(tid, PROC_MAPS_USE, add_mapping, space);
}

void search_space_deinit(struct search_space *space)
{
	GArray *arrays[] = { space->mappings,	 space->blocks,	  space->roots, space->holes,
			     space->dead_stacks, space->storages, space->words };
	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		g_clear_pointer(&arrays[i], g_array_unref);
	g_string_chunk_free(space->names);
	target_memory_deinit(&space->memory);
}

const struct search_mapping *search_space_mapping(const struct search_space *space,
						  uint64_t address)
{
	static const struct search_mapping none = { .name = "" };
	return target_ranges_find(space->mappings, address) ?: &none;
}

const struct search_mapping *search_space_named(const struct search_space *space, const char *name)
{
	for (size_t i = 0; i < space->mappings->len; i++) {
		const struct search_mapping *mapping =
			&g_array_index(space->mappings, struct search_mapping, i);
		if (g_str_equal(mapping->name, name))
			return mapping;
	}
	return NULL;
}

uint64_t search_space_word(struct search_space *space, uint64_t address)
{
	const uint64_t *words = target_memory_slice(&space->memory, address);
	return words ? words[address % TARGET_SLICE_SIZE / WORD_SIZE] : 0;
}

struct live_block *search_space_block_from(const struct search_space *space, uint64_t address)
{
	struct live_block *blocks = (struct live_block *)space->blocks->data;
	size_t count = space->blocks->len;
	if (!count || address >= search_space_end_of(&blocks[count - 1]))
		return NULL;
	if (address < blocks->start)
		return blocks;
	while (count > 1) {
		size_t half = count / 2;
		blocks += blocks[half].start <= address ? half : 0;
		count -= half;
	}
	return blocks + (address >= search_space_end_of(blocks));
}

struct live_block *search_space_block(const struct search_space *space, uint64_t address)
{
	struct live_block *block = search_space_block_from(space, address);
	return block && block->start <= address ? block : NULL;
}

struct word_visit {
	struct search_space *space;
	search_word_visitor *visit;
	void *context;
};

static void visit_words(void *context, struct target_range range)
{
	const struct word_visit *visit = context;
	uint64_t words[TARGET_SLICE_SIZE / WORD_SIZE];
	uint64_t end = range.end & -WORD_SIZE;
	for (uint64_t at = (range.start + WORD_SIZE - 1) & -WORD_SIZE, size; at < end; at += size) {
		size = MIN(end - at, TARGET_SLICE_SIZE - at % TARGET_SLICE_SIZE);
		const uint64_t *slice = target_memory_slice(&visit->space->memory, at);
		if (!slice)
			continue;
		memcpy(words, slice + at % TARGET_SLICE_SIZE / WORD_SIZE, size);
		for (size_t i = 0; i < size / WORD_SIZE; i++) {
			if (words[i])
				visit->visit(visit->context, at + i * WORD_SIZE, words[i]);
		}
	}
}

void search_space_visit(struct search_space *space, struct target_range range,
			search_word_visitor *visit, void *context)
{
	struct word_visit words = { .space = space, .visit = visit, .context = context };
	if (range.start >= range.end || range.end > INT64_MAX)
		return;
	if (range.end - range.start < SMALL_RANGE)
		visit_words(&words, range);
	else
		target_memory_visit_touched(&space->memory, range, visit_words, &words);
}
