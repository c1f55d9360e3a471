/*
 * A conservative search: any aligned word that points into a block keeps it. It starts from the
 * variables of every image, what each thread holds, the program's own anonymous mappings, the data
 * of its epoll sets, and the blocks of the loader. A process that has blocks from before it joined
 * has those anywhere, so there all anonymous memory is a root, but for what is known to be dead.
 *
 * The threads stand still only while their registers and the written pages are copied. If the copy
 * does not fit, they do so for the whole search.
 */
#include "heap/leaks.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heap/allocator_memory.h"
#include "heap/memory_copy.h"
#include "heap/processor.h"
#include "heap/thread_roots.h"
#include "link/mapped_agent.h"
#include "link/trace/tracer.h"
#include "os/clock.h"
#include "os/proc_files.h"
#include "os/proc_status.h"

#define SMALL_NUMBER_LIMIT 256
#define MAX_THREAD_STARTS_SIZE 4096
#define FREEZE_PATIENCE NS_PER_SECOND
#define MAX_FREEZE_ATTEMPTS 20
#define FREEZE_RETRY_PAUSE_US 200

struct search {
	struct search_space space;
	struct loaded_images images;
	struct memory_copy *room; /* until it is filled */
	GArray *states;		  /* of struct thread_state */
	GArray *spans;		  /* the program's own mappings */
	GPtrArray *pending;	  /* the blocks that are reached but not yet read */
	int64_t reached_bytes;
};

/* A small int that is stored over an old pointer leaves a word just above a multiple of 4 GiB. */
static bool is_half_overwritten(const struct live_block *block, uint64_t pointer)
{
	return pointer > block->start && (uint32_t)pointer < SMALL_NUMBER_LIMIT;
}

/* Returns whether the pointer lies in a block. */
static bool follow(struct search *search, uint64_t pointer)
{
	struct live_block *block = search_space_block(&search->space, pointer);
	if (block && !block->is_reached && !is_half_overwritten(block, pointer)) {
		block->is_reached = true;
		search->reached_bytes += block->size;
		g_ptr_array_add(search->pending, block);
	}
	return block;
}

/* A coroutine or a handler can have its stack in a frame, above others that are still in use. */
static void revive_stack(struct search_space *space, uint64_t address, uint64_t pointer)
{
	struct target_range *dead = target_ranges_find(space->dead_stacks, pointer);
	if (!dead || !thread_roots_is_saved_context(space, address))
		return;
	uint64_t start = MAX(pointer - RED_ZONE_SIZE, dead->start);
	target_ranges_add(space->roots, start, dead->end);
	dead->end = start;
}

static void follow_word(void *context, uint64_t address, uint64_t word)
{
	struct search *search = context;
	word &= processor.address_mask;
	if (word >= TARGET_SLICE_SIZE && word <= INT64_MAX && !follow(search, word))
		revive_stack(&search->space, address, word);
}

/* Lowers `*end` to the first of `holes` from `at` on, and sets `*resume` to that hole's end. */
static void stop_at_hole(const GArray *holes, uint64_t at, uint64_t *end, uint64_t *resume)
{
	size_t index = target_ranges_first_after(holes, at);
	if (index == holes->len)
		return;
	struct target_range hole = g_array_index(holes, struct target_range, index);
	if (hole.start < *end) {
		*end = hole.start;
		*resume = hole.end;
	}
}

static void read_root(struct search *search, struct target_range root)
{
	struct search_space *space = &search->space;
	for (uint64_t at = root.start, resume; at < root.end; at = resume) {
		uint64_t end = resume = root.end;
		const struct live_block *block = search_space_block_from(space, at);
		if (block && block->start < end) {
			end = block->start;
			resume = MAX(search_space_end_of(block), at + 1);
		}
		stop_at_hole(space->holes, at, &end, &resume);
		stop_at_hole(space->dead_stacks, at, &end, &resume);
		search_space_visit(space, (struct target_range){ .start = at, .end = end },
				   follow_word, search);
	}
}

/* Follows all that is in the space's lists, and empties them. */
static void spread(struct search *search)
{
	struct search_space *space = &search->space;
	for (size_t i = 0; i < space->words->len; i++)
		follow(search, g_array_index(space->words, uint64_t, i) & processor.address_mask);
	g_array_set_size(space->words, 0);
	target_ranges_merge(space->roots);
	while (space->roots->len || search->pending->len) {
		if (search->pending->len) {
			const struct live_block *block =
				g_ptr_array_steal_index(search->pending, search->pending->len - 1);
			search_space_visit(
				space,
				(struct target_range){ .start = block->start,
						       .end = block->start + block->size },
				follow_word, search);
		} else {
			struct target_range root = g_array_index(space->roots, struct target_range,
								 space->roots->len - 1);
			g_array_set_size(space->roots, space->roots->len - 1);
			read_root(search, root);
		}
	}
}

/* A server may keep its only pointer to a connection in the kernel, with the descriptor. */
static void add_epoll_data(struct search_space *space)
{
	pid_t pid = space->memory.pid;
	g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	for (const char *fd; listing && (fd = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(folder, fd, NULL);
		g_autofree char *target = g_file_read_link(path, NULL);
		if (g_strcmp0(target, "anon_inode:[eventpoll]"))
			continue;
		g_autofree char *name = g_strconcat("fdinfo/", fd, NULL);
		g_autofree char *text = proc_files_read(pid, name, NULL);
		for (char *at = text; at && (at = strstr(at, " data:"));) {
			uint64_t word = g_ascii_strtoull(at + strlen(" data:"), &at, 16);
			g_array_append_val(space->words, word);
		}
	}
}

static void add_programs_roots(struct search *search, const struct agent_process *process)
{
	struct search_space *space = &search->space;
	const GArray *variables = search->images.variables;
	g_array_append_vals(space->roots, variables->data, variables->len);
	for (size_t i = 0; i < search->spans->len; i++) {
		const struct agent_span *span = &g_array_index(search->spans, struct agent_span, i);
		target_ranges_add(space->roots, span->start, span->end);
	}
	/* The loader keeps its pointers in memory that it got before there was an allocator. */
	for (size_t i = 0; !search->images.has_musl_loader && i < space->blocks->len; i++) {
		const struct live_block *block =
			&g_array_index(space->blocks, struct live_block, i);
		if (agent_process_is_in_loader(process,
					       agent_process_origin(process, block->row)->subject))
			g_array_append_val(space->words, block->start);
	}
	struct link_range starts = process->memory->thread_starts;
	if (starts.end - starts.start <= MAX_THREAD_STARTS_SIZE)
		search_space_visit(
			space, (struct target_range){ .start = starts.start, .end = starts.end },
			follow_word, search);
}

static void add_anonymous_memory(struct search_space *space)
{
	for (size_t i = 0; i < space->mappings->len; i++) {
		const struct search_mapping *mapping =
			&g_array_index(space->mappings, struct search_mapping, i);
		if (mapping->is_anonymous && mapping->is_written && !mapping->is_agents)
			target_ranges_add(space->roots, mapping->range.start, mapping->range.end);
	}
}

static bool has_unknown_blocks(const struct agent_process *process)
{
	return process->inherited_bytes || process->memory->is_forked || process->memory->dropped;
}

static void judge(struct search *search, const struct agent_process *process,
		  struct leak_search *result)
{
	struct search_space *space = &search->space;
	space->blocks = live_blocks_read(process, &space->memory);
	thread_roots_add(space, search->states, &search->images, process->pid);
	allocator_memory_add_glibc(space, &search->images, has_unknown_blocks(process));
	bool has_jemalloc = allocator_memory_add_jemalloc(space);
	target_ranges_add(space->holes, process->agent.start, process->agent.end);
	g_array_append_vals(space->holes, search->images.allocator_variables->data,
			    search->images.allocator_variables->len);
	target_ranges_merge(space->holes);
	target_ranges_merge(space->dead_stacks);
	add_programs_roots(search, process);
	spread(search);

	int64_t sure_bytes = search->reached_bytes;
	if (has_unknown_blocks(process)) {
		add_anonymous_memory(space);
		spread(search);
	}
	if (!result->flaw && search->reached_bytes > sure_bytes &&
	    (has_jemalloc || search->images.allocator_variables->len)) {
		result->unsure_bytes = search->reached_bytes - sure_bytes;
		result->flaw =
			"only memory from before it was recorded leads to them, and under its allocator that includes freed blocks";
	}
	result->blocks = g_steal_pointer(&space->blocks);
}

static void copy_memory(struct search *search)
{
	struct search_space *space = &search->space;
	g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct target_range));
	for (size_t i = 0; i < space->mappings->len; i++) {
		const struct search_mapping *mapping =
			&g_array_index(space->mappings, struct search_mapping, i);
		if (mapping->is_written)
			target_ranges_add(ranges, mapping->range.start, mapping->range.end);
	}
	for (size_t i = 0; i < search->spans->len; i++) {
		const struct agent_span *span = &g_array_index(search->spans, struct agent_span, i);
		const struct search_mapping *mapping = search_space_mapping(space, span->start);
		if (mapping->is_shared)
			target_ranges_add(ranges, mapping->range.start, mapping->range.end);
	}
	target_ranges_merge(ranges);
	if (memory_copy_fill(search->room, &space->memory, ranges))
		space->memory.copy = g_steal_pointer(&search->room);
}

/* A thread that is changing the list of mappings is given the time to finish. */
static bool freeze(struct frozen_threads *frozen, const struct agent_process *process)
{
	for (int attempt = 1;; attempt++) {
		bool has_all =
			frozen_threads_init(frozen, process->pid, FREEZE_ALL, FREEZE_PATIENCE);
		if (process->memory->mappings.version % 2 == 0 || attempt == MAX_FREEZE_ATTEMPTS)
			return has_all;
		frozen_threads_deinit(frozen);
		g_usleep(FREEZE_RETRY_PAUSE_US);
	}
}

static void search_deinit(struct search *search)
{
	search_space_deinit(&search->space);
	loaded_images_deinit(&search->images);
	g_clear_pointer(&search->room, memory_copy_free);
	g_clear_pointer(&search->states, g_array_unref);
	g_clear_pointer(&search->spans, g_array_unref);
	g_ptr_array_unref(search->pending);
}

/* Returns the reason if the agent's tables do not describe this memory. */
static const char *find_mismatch(const struct search_space *space,
				 const struct agent_process *process)
{
	if (process->memory->is_stopped_by_filter)
		return "its seccomp filter has ended the recording";
	if (!search_space_named(space, "memfd:" POOLS_FILE_NAME) &&
	    !mapped_agent_find(process->pid).base)
		return "it has run a program that is not recorded";
	return NULL;
}

struct job {
	struct agent_process *process;
	uint64_t asker;
	bool is_ending;
	leak_search_taker *take;
	void *context;
};

static uint32_t count_threads(pid_t pid)
{
	struct proc_status status;
	return proc_status_read(pid, &status) ? status.thread_count : 0;
}

static void search_frozen(struct leak_search *result, struct frozen_threads *threads,
			  const struct job *job)
{
	struct agent_process *process = job->process;
	uint64_t asker = job->asker;
	bool is_ending = job->is_ending;
	/* The threads of a process that is ending must not run on meanwhile. */
	size_t expected_size = is_ending ? 0 : proc_files_memory(process->pid).anonymous;
	SCOPED(search)
	search = { .room = memory_copy_new(expected_size), .pending = g_ptr_array_new() };
	/* A lone thread that asks has described itself. */
	bool has_all = freeze(threads, process) || (asker && count_threads(process->pid) == 1);
	const GArray *frozen = threads->all;
	/* A first thread that has ended before the others shows no memory. */
	pid_t tid = frozen->len ? frozen_thread_at(threads, 0)->tid : process->pid;
	result->flaw = search_space_init(&search.space, tid) ? find_mismatch(&search.space, process)
							     : "its memory cannot be read";
	if (!result->flaw && !is_ending && !has_all)
		result->flaw =
			"its threads could not be stopped, since ptrace was refused or a debugger has them";
	if (result->flaw)
		return;
	if (!has_all)
		result->flaw =
			"its other threads could not be stopped (ptrace was refused), so blocks that only they refer to count as leaked";

	search.spans = live_blocks_read_spans(process, &process->memory->mappings);
	search.states = thread_roots_read_states(&search.space, frozen, asker);
	loaded_images_init(&search.images, &search.space, process);
	add_epoll_data(&search.space);
	copy_memory(&search);
	if (!is_ending && search.space.memory.copy)
		frozen_threads_deinit(threads);
	judge(&search, process, result);
}

static void run_job(void *context)
{
	const struct job *job = context;
	struct leak_search result = { 0 };
	SCOPED(frozen_threads) threads;
	search_frozen(&result, &threads, job);
	if (!job->is_ending)
		frozen_threads_deinit(&threads);
	job->take(job->context, job->process, &result);
	g_clear_pointer(&result.blocks, g_array_unref);
}

void leak_search_run(struct agent_process *process, uint64_t asker, bool is_ending,
		     leak_search_taker *take, void *context)
{
	struct job job = { .process = process,
			   .asker = asker,
			   .is_ending = is_ending,
			   .take = take,
			   .context = context };
	if (!tracer_run(process->pid, run_job, &job))
		take(context, process,
		     &(struct leak_search){ .flaw = "its threads could not be stopped" });
}
