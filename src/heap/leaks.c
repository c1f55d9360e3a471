/*
 * A conservative search: any aligned word that points into a block keeps it. It starts from the
 * variables of every library, each thread's registers, stack and thread-local storage, the
 * program's own anonymous mappings, and the blocks of the loader.
 */
#include "heap/leaks.h"

#include "heap/foreign_storage.h"
#include "heap/frozen_threads.h"

/* Room for the C library's thread descriptor above a thread pointer, and its spare TLS below. */
#define THREAD_AREA_MARGIN 4096
#define GLIBC_CHUNK_ALIGNMENT 16
#define SMALL_NUMBER_LIMIT 256

struct search {
	struct target_memory memory;
	struct foreign_storage foreign;
	GArray *blocks;
	GArray *pending; /* of the indexes of blocks that are reached but not yet read */
	bool is_in_allocator;
};

static struct live_block *block_at(const struct search *search, size_t index)
{
	return &g_array_index(search->blocks, struct live_block, index);
}

static uint64_t end_of(const struct live_block *block)
{
	return block->start + MAX(block->size, 1);
}

static size_t first_ending_after(const struct search *search, uint64_t address)
{
	size_t low = 0;
	for (size_t high = search->blocks->len; low < high;) {
		size_t middle = low + (high - low) / 2;
		if (end_of(block_at(search, middle)) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* glibc points at the header of a free chunk, which overlaps the last word of the block before. */
static bool may_be_next_chunk(const struct live_block *block, uint64_t pointer)
{
	return pointer > block->start && pointer % GLIBC_CHUNK_ALIGNMENT == 0 &&
	       pointer + WORD_SIZE >= end_of(block);
}

/* A small int that is stored over an old pointer leaves a word just above a multiple of 4 GiB. */
static bool is_half_overwritten(const struct live_block *block, uint64_t pointer)
{
	return pointer > block->start && (uint32_t)pointer < SMALL_NUMBER_LIMIT;
}

/* Returns whether the pointer lies in a block. */
static bool follow(struct search *search, uint64_t pointer)
{
	if (!search->blocks->len || pointer < block_at(search, 0)->start)
		return false;
	size_t index = first_ending_after(search, pointer);
	struct live_block *block = block_at(search, index);
	if (index == search->blocks->len || pointer < block->start)
		return false;
	if (!block->is_reached && !is_half_overwritten(block, pointer) &&
	    !(search->is_in_allocator && may_be_next_chunk(block, pointer))) {
		block->is_reached = true;
		g_array_append_val(search->pending, index);
	}
	return true;
}

static void read_pointers(void *context, struct target_range range)
{
	struct search *search = context;
	for (uint64_t at = (range.start + WORD_SIZE - 1) & -WORD_SIZE;
	     at + WORD_SIZE <= range.end;) {
		const uint64_t *words = target_memory_page(&search->memory, at);
		uint64_t end = MIN(range.end - WORD_SIZE, at | (TARGET_PAGE_SIZE - 1));
		for (; at <= end; at += WORD_SIZE) {
			if (words)
				follow(search, words[at % TARGET_PAGE_SIZE / WORD_SIZE]);
		}
	}
}

static void read_range(struct search *search, struct target_range range)
{
	if (range.end - range.start < UINT64_C(4) * TARGET_PAGE_SIZE)
		read_pointers(search, range);
	else
		target_memory_visit_touched(&search->memory, range, read_pointers, search);
}

/* The kernel may have joined a root's mapping to one that holds blocks, which are no roots. */
static void read_root(struct search *search, struct target_range range)
{
	for (size_t i = first_ending_after(search, range.start); range.start < range.end; i++) {
		bool has_block = i < search->blocks->len;
		uint64_t end = has_block ? MIN(block_at(search, i)->start, range.end) : range.end;
		if (range.start < end)
			read_range(search, (struct target_range){ range.start, end });
		range.start = has_block ? end_of(block_at(search, i)) : range.end;
	}
}

static bool holds(struct target_range range, uint64_t address)
{
	return range.start <= address && address < range.end;
}

/* A thread's storage lies at the end of its stack's mapping, so either range may hold it. */
static void read_around_foreign(struct search *search, struct target_range range,
				uint64_t thread_pointer)
{
	const GArray *offsets = search->foreign.offsets;
	for (size_t i = 0; i < offsets->len; i++) {
		struct target_range hole = g_array_index(offsets, struct target_range, i);
		if (!holds(range, thread_pointer + hole.start))
			continue;
		read_root(search,
			  (struct target_range){ range.start, thread_pointer + hole.start });
		range.start = thread_pointer + hole.end;
	}
	read_root(search, range);
}

static void read_thread(struct search *search, uint64_t sp, uint64_t thread_pointer,
			uint64_t storage_size)
{
	struct target_range home = target_memory_mapping(&search->memory, thread_pointer);
	home.end = MIN(home.end, thread_pointer + THREAD_AREA_MARGIN);
	uint64_t storage_start = thread_pointer - MIN(storage_size + THREAD_AREA_MARGIN,
						      thread_pointer - home.start);
	/* A thread's stack lies just below, and what is past its pointer has only stale words. */
	if (holds((struct target_range){ storage_start, thread_pointer }, sp))
		storage_start = sp;
	read_around_foreign(search, (struct target_range){ storage_start, home.end },
			    thread_pointer);

	/* A stack can be a block. On a coroutine's, we cannot tell how much of the first is in use.
	 */
	struct target_range first_stack = search->memory.first_stack;
	bool is_in_block = follow(search, sp);
	if (holds(first_stack, sp))
		read_root(search, (struct target_range){ sp, first_stack.end });
	else if (holds(home, sp) && !is_in_block)
		read_around_foreign(search, (struct target_range){ sp, home.end }, thread_pointer);
	else
		read_root(search, first_stack);
}

/* A thread may have been stopped on a stack of the agent's, which holds nothing of the program's.
 */
static uint64_t program_sp_of(struct search *search, const struct agent_process *process,
			      const struct frozen_thread *thread)
{
	uint64_t at = thread->thread_pointer + (uint64_t)process->memory->left_stack_offset;
	const uint64_t *words = target_memory_page(&search->memory, at);
	return (words ? words[at % TARGET_PAGE_SIZE / WORD_SIZE] : 0) ?: thread->sp;
}

static void read_roots(struct search *search, struct agent_process *process)
{
	for (size_t i = 0; i < process->roots->len; i++) {
		const struct agent_root_record *root =
			&g_array_index(process->roots, struct agent_root_record, i);
		search->is_in_allocator = root->is_allocators;
		read_root(search, (struct target_range){ root->start, root->end });
	}
	search->is_in_allocator = false;
	g_autoptr(GArray) mappings = live_blocks_read_spans(process, &process->memory->mappings);
	for (size_t i = 0; i < mappings->len; i++) {
		const struct agent_span *span = &g_array_index(mappings, struct agent_span, i);
		read_root(search, (struct target_range){ span->start, span->end });
	}
	/* The loader keeps its pointers in memory that it got before there was an allocator. */
	for (size_t i = 0; i < search->blocks->len; i++) {
		if (agent_process_is_in_loader(
			    process,
			    agent_process_origin(process, block_at(search, i)->row)->subject))
			follow(search, block_at(search, i)->start);
	}
}

static void read_pending_blocks(struct search *search)
{
	while (search->pending->len) {
		const struct live_block *block = block_at(
			search, g_array_index(search->pending, size_t, search->pending->len - 1));
		g_array_set_size(search->pending, search->pending->len - 1);
		read_range(search,
			   (struct target_range){ block->start, block->start + block->size });
	}
}

static void read_anonymous(void *search, struct target_range range)
{
	read_root(search, range);
}

/*
 * The blocks and mappings that a child inherited are unknown, and may be anywhere. So are the
 * tables of an allocator's library, which point to the blocks that it has handed out.
 */
static void read_inherited(struct search *search, const struct agent_process *process)
{
	search->is_in_allocator = true;
	target_memory_visit_anonymous(&search->memory, read_anonymous, search);
	search->is_in_allocator = false;
	if (search->pending->len && search->foreign.has_allocator)
		agent_process_gap(
			process, GAP_NO_LEAK_SEARCH,
			"it was forked, and its allocator's tables cannot be told from the blocks that it inherited, so some leaked blocks may count as reachable");
	read_pending_blocks(search);
}

static void search_deinit(struct search *search)
{
	foreign_storage_deinit(&search->foreign);
	target_memory_deinit(&search->memory);
	g_array_unref(search->pending);
}

GArray *leaks_search(struct agent_process *process, uint64_t sp, uint64_t thread_pointer)
{
	SCOPED(search) search = { .pending = g_array_new(false, false, sizeof(size_t)) };
	if (!target_memory_init(&search.memory, process->pid) ||
	    !target_memory_page(&search.memory, thread_pointer))
		return NULL;
	g_autoptr(GArray) threads = g_array_new(false, false, sizeof(struct frozen_thread));
	if (!frozen_threads_freeze(threads, process->pid))
		agent_process_gap(
			process, GAP_NO_LEAK_SEARCH,
			"its other threads could not be stopped (ptrace was refused), so blocks that only they refer to count as leaked");
	agent_process_read_log(process);
	search.blocks = live_blocks_read(process, &search.memory);
	foreign_storage_init(&search.foreign, process);

	uint64_t storage_size = (uint32_t)process->memory->thread_storage_size;
	read_thread(&search, sp, thread_pointer, storage_size);
	for (size_t i = 0; i < threads->len; i++) {
		const struct frozen_thread *thread =
			&g_array_index(threads, struct frozen_thread, i);
		if (thread->thread_pointer == thread_pointer)
			continue;
		read_thread(&search, program_sp_of(&search, process, thread) - RED_ZONE_SIZE,
			    thread->thread_pointer, storage_size);
		for (size_t j = 0; j < G_N_ELEMENTS(thread->registers); j++)
			follow(&search, thread->registers[j]);
	}
	read_roots(&search, process);
	read_pending_blocks(&search);
	if (process->memory->is_forked)
		read_inherited(&search, process);
	frozen_threads_thaw(threads);
	return search.blocks;
}
