/*
 * The arenas and thread caches of glibc, from 2.27 on. A chunk begins two words before its block,
 * so a pointer to it lies in the last word of the block before. A thread may have been stopped in
 * the middle of a change, so each chunk is checked before it counts as free.
 */
#include "heap/allocator_memory.h"

#define FAST_BIN_COUNT 10
#define BIN_COUNT 127
#define CACHE_BIN_COUNT 64
#define MIN_CHUNK_SIZE 32
#define CHUNK_ALIGNMENT 16
#define CHUNK_FLAGS UINT64_C(7)
#define MAX_ARENAS 4096
#define MANGLING_SHIFT 12

struct chunk {
	uint64_t previous_size;
	uint64_t size;
	uint64_t forward;
	uint64_t back;
};

struct arena {
	uint32_t lock_and_flags[4];
	uint64_t fast_bins[FAST_BIN_COUNT];
	uint64_t top;
	uint64_t last_remainder;
	uint64_t bins[BIN_COUNT][2];
	uint32_t bin_map[4];
	uint64_t next;
};

struct thread_cache {
	uint16_t counts[CACHE_BIN_COUNT];
	uint64_t blocks[CACHE_BIN_COUNT];
};

#define BLOCK_OFFSET offsetof(struct chunk, forward)
#define FIELD(space, address, type, name) \
	search_space_word(space, (address) + offsetof(struct type, name))

struct arena_search {
	struct search_space *space;
	bool wants_free_memory;
	bool has_found;
};

static uint64_t size_of(struct search_space *space, uint64_t chunk)
{
	return chunk % CHUNK_ALIGNMENT ? 0 : FIELD(space, chunk, chunk, size) & ~CHUNK_FLAGS;
}

/* The block of a chunk reaches one word into the next. */
static void add_chunk(struct search_space *space, uint64_t chunk, uint64_t size)
{
	target_ranges_add(space->holes, chunk + BLOCK_OFFSET, chunk + size + WORD_SIZE);
}

/*
 * Adds a singly linked list of chunks of one size, whose links point `offset` into a chunk. From
 * 2.32 on, a link is mixed with its own address. Returns the length, or -1 for no such list.
 */
static int64_t add_list(struct search_space *space, uint64_t link, uint64_t offset, uint64_t size)
{
	uint64_t milestone = 0;
	int64_t length = 0;
	for (; link; length++) {
		uint64_t chunk = link - offset;
		if (link == milestone || size_of(space, chunk) != size)
			return -1;
		/* A damaged list may be a ring. */
		if (!(length & (length - 1)))
			milestone = link;
		add_chunk(space, chunk, size);
		link = FIELD(space, chunk, chunk, forward);
		if (link && size_of(space, link - offset) != size)
			link ^= (chunk + BLOCK_OFFSET) >> MANGLING_SHIFT;
	}
	return length;
}

static void add_bin(struct search_space *space, uint64_t bin)
{
	for (uint64_t previous = bin, chunk;
	     (chunk = FIELD(space, previous, chunk, forward)) != bin && chunk &&
	     FIELD(space, chunk, chunk, back) == previous;
	     previous = chunk) {
		uint64_t size = size_of(space, chunk);
		if (size && FIELD(space, chunk + size, chunk, previous_size) == size)
			add_chunk(space, chunk, size);
	}
}

static void add_free_chunks(struct search_space *space, uint64_t arena)
{
	for (size_t i = 0; i < FAST_BIN_COUNT; i++)
		add_list(space,
			 search_space_word(space, arena + offsetof(struct arena, fast_bins) +
							  i * WORD_SIZE),
			 0, MIN_CHUNK_SIZE + i * CHUNK_ALIGNMENT);
	for (size_t i = 0; i < BIN_COUNT; i++)
		add_bin(space,
			arena + offsetof(struct arena, bins) + i * 2 * WORD_SIZE - BLOCK_OFFSET);
	uint64_t top = FIELD(space, arena, arena, top);
	uint64_t end = top + size_of(space, top);
	if (end == target_page_start(end) && end <= search_space_mapping(space, top)->range.end)
		target_ranges_add(space->holes, top + BLOCK_OFFSET, end);
}

/* No size belongs in the last bin, so it is always an empty ring. */
static bool is_arena(struct search_space *space, uint64_t arena)
{
	uint64_t bin = arena + offsetof(struct arena, bins[BIN_COUNT - 1]) - BLOCK_OFFSET;
	return FIELD(space, bin, chunk, forward) == bin && FIELD(space, bin, chunk, back) == bin;
}

/* The first arena is a variable, and all form a ring. */
static void look_for_arenas(void *context, uint64_t address, uint64_t word)
{
	struct arena_search *search = context;
	struct search_space *space = search->space;
	uint64_t first = address - offsetof(struct arena, bins[BIN_COUNT - 1]);
	if (word != address - BLOCK_OFFSET)
		return;
	size_t count = 0;
	uint64_t arena = first;
	do {
		if (!is_arena(space, arena) || ++count > MAX_ARENAS)
			return;
	} while ((arena = FIELD(space, arena, arena, next)) != first);
	search->has_found = true;
	for (; count--; arena = FIELD(space, arena, arena, next)) {
		target_ranges_add(space->holes, arena, arena + sizeof(struct arena));
		if (search->wants_free_memory)
			add_free_chunks(space, arena);
	}
}

/* A thread-local variable points to it. It counts only if all its lists have their lengths. */
static void look_for_cache(void *context, uint64_t address, uint64_t cache)
{
	struct search_space *space = context;
	if (!search_space_mapping(space, cache)->is_written ||
	    size_of(space, cache - BLOCK_OFFSET) != sizeof(struct thread_cache) + BLOCK_OFFSET)
		return;
	size_t hole_count = space->holes->len;
	for (size_t i = 0; i < CACHE_BIN_COUNT; i++) {
		uint64_t place = cache + i * sizeof(uint16_t);
		uint16_t count = search_space_word(space, place) >> place % WORD_SIZE * CHAR_BIT;
		uint64_t block = search_space_word(
			space, cache + offsetof(struct thread_cache, blocks) + i * WORD_SIZE);
		if (add_list(space, block, BLOCK_OFFSET, MIN_CHUNK_SIZE + i * CHUNK_ALIGNMENT) !=
		    count) {
			g_array_set_size(space->holes, hole_count);
			return;
		}
	}
}

void allocator_memory_add_glibc(struct search_space *space, const struct loaded_images *images,
				bool wants_free_memory)
{
	struct arena_search search = { .space = space, .wants_free_memory = wants_free_memory };
	for (size_t i = 0; i < images->initialized->len; i++)
		search_space_visit(space,
				   g_array_index(images->initialized, struct target_range, i),
				   look_for_arenas, &search);
	for (size_t i = 0; search.has_found && wants_free_memory && i < space->storages->len; i++)
		search_space_visit(space, g_array_index(space->storages, struct target_range, i),
				   look_for_cache, space);
}
