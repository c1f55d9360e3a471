/*
 * A thread's own stack is live from its stack pointer up, and dead below. When the thread is on
 * another stack, the way back is followed through the agent's tags and the frames of signals. If it
 * ends elsewhere, as in a coroutine, all of the own stack counts.
 *
 * glibc and musl both put a thread's descriptor on one side of its thread pointer, and its
 * thread-local variables on the other. Except in the first thread, the stack lies below both.
 */
#include "heap/thread_roots.h"

#include <string.h>
#include <sys/mman.h>

#include "heap/processor.h"
#include "injected/agent/signal_types.h"
#include "injected/agent/stack_tags.h"
#include "os/proc_files.h"

#define SPARE_STORAGE_SIZE 4096
#define MAX_GUARD_SIZE (1 << 20)
#define MAX_STACK_SIZE (UINT64_C(256) << 20)
#define MAX_OTHER_STACK_SIZE (1 << 20)
#define MAX_STACK_SWITCHES 8
#define MAX_REGISTERS_SIZE 4096
#define HOOK_FRAME_SIZE 256
#define CHUNK_HEADER_SIZE 16
#define SAVED(name) offsetof(ucontext_t, SIGNAL_##name##_FIELD)

static void clear_state(void *state)
{
	g_array_unref(((struct thread_state *)state)->words);
}

/* A call leaves nothing in the red zone or in scratch vectors, nor do the C library's wrappers. */
static bool waits_in_library(const struct search_space *space, uint64_t pc, bool is_in_system_call)
{
	const char *name = search_space_mapping(space, pc)->name;
	return is_in_system_call &&
	       (g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc-2.") ||
		g_str_has_prefix(name, "ld-musl"));
}

static void read_frozen(struct search_space *space, const struct tracee *thread,
			struct thread_state *state)
{
	g_array_append_vals(state->words, &thread->registers,
			    sizeof(thread->registers) / WORD_SIZE);
	bool is_at_call = waits_in_library(space, tracee_pc(thread), tracee_is_in_call(thread));
	state->sp = tracee_sp(thread) - (is_at_call ? 0 : RED_ZONE_SIZE);
	processor_read_vectors(thread, is_at_call, state->words);
}

static void append_word(void *words, uint64_t address, uint64_t word)
{
	g_array_append_val(words, word);
}

static void read_registers(struct search_space *space, struct link_range place, GArray *words)
{
	struct target_range range = { .start = place.start,
				      .end = MIN(place.end, place.start + MAX_REGISTERS_SIZE) };
	search_space_visit(space, range, append_word, words);
}

static void read_asker(struct search_space *space, const struct agent_asker *asker,
		       struct thread_state *state)
{
	state->sp = asker->sp;
	read_registers(space, asker->registers, state->words);
	bool is_at_call =
		!asker->pc || waits_in_library(space, asker->pc, asker->is_in_system_call);
	state->sp -= is_at_call ? 0 : RED_ZONE_SIZE;
	read_registers(space, is_at_call ? asker->kept_vectors : asker->vectors, state->words);
}

static struct thread_state *add_state(GArray *states, pid_t tid, uint64_t thread_pointer)
{
	struct thread_state state = { .tid = tid,
				      .thread_pointer = thread_pointer,
				      .words = g_array_new(false, false, sizeof(uint64_t)) };
	g_array_append_val(states, state);
	return &g_array_index(states, struct thread_state, states->len - 1);
}

GArray *thread_roots_read_states(struct search_space *space, const GArray *frozen,
				 uint64_t asker_address)
{
	GArray *states = g_array_new(false, false, sizeof(struct thread_state));
	g_array_set_clear_func(states, clear_state);
	struct agent_asker asker;
	bool lacks_asker = asker_address && proc_files_read_memory(space->memory.pid, asker_address,
								   &asker, sizeof(asker));
	for (size_t i = 0; i < frozen->len; i++) {
		const struct tracee *thread = &g_array_index(frozen, struct tracee, i);
		if (!thread->is_stopped)
			continue;
		struct thread_state *state =
			add_state(states, thread->tid, tracee_thread_pointer(thread));
		if (lacks_asker && state->thread_pointer == asker.thread_pointer) {
			read_asker(space, &asker, state);
			lacks_asker = false;
		} else {
			read_frozen(space, thread, state);
		}
	}
	if (lacks_asker)
		read_asker(space, &asker, add_state(states, 0, asker.thread_pointer));
	return states;
}

/* The start of the guard below a mapping, or 0. */
static uint64_t guard_of(const struct search_space *space, const struct search_mapping *mapping)
{
	const struct search_mapping *below = search_space_mapping(space, mapping->range.start - 1);
	return below->is_anonymous && !below->protection ? below->range.start : 0;
}

/* The word in a thread's descriptor that points to itself, or 0. */
static uint64_t find_descriptor(struct search_space *space, uint64_t thread_pointer)
{
	for (uint64_t below = 0; below <= MIN(processor.descriptor_below, thread_pointer);
	     below += WORD_SIZE) {
		if (search_space_word(space, thread_pointer - below) == thread_pointer - below)
			return thread_pointer - below;
	}
	return 0;
}

/* A descriptor points to the guard of the stack that the C library made for it. */
static bool describes_stack(struct search_space *space, uint64_t descriptor,
			    const struct search_mapping *mapping)
{
	uint64_t guard = guard_of(space, mapping);
	if (!guard || !descriptor)
		return false;
	/* The kernel may have joined the guard to more that is protected. */
	guard = MAX(guard, mapping->range.start - MIN(MAX_GUARD_SIZE, mapping->range.start));
	for (uint64_t at = descriptor; at < descriptor + processor.descriptor_size;
	     at += WORD_SIZE) {
		uint64_t word = search_space_word(space, at);
		if (word >= guard && word < mapping->range.start && word == target_page_start(word))
			return true;
	}
	return false;
}

/* How far the stack around `address` can reach. It can be a block. */
static struct target_range surroundings(const struct search_space *space, uint64_t address)
{
	const struct live_block *block = search_space_block(space, address);
	return block ? (struct target_range){ .start = block->start,
					      .end = block->start + block->size }
		     : search_space_mapping(space, address)->range;
}

struct way_back {
	struct search_space *space;
	uint64_t sp;
	uint64_t found_at; /* the end of what is in use on this stack */
	uint64_t left_sp;
};

static bool is_context_mark(uint64_t word)
{
	return (word & processor.mark_mask) == processor.mark;
}

/* Whether the context at `address` is that of the signal that came to the stack around `sp`. */
static bool is_first_signal_frame(struct search_space *space, uint64_t address, uint64_t sp)
{
	uint64_t start = search_space_word(space, address + offsetof(ucontext_t, uc_stack.ss_sp));
	uint64_t size = search_space_word(space, address + offsetof(ucontext_t, uc_stack.ss_size));
	struct target_range stack = { .start = start, .end = start + size };
	return target_range_holds(stack, sp) && target_range_holds(stack, address) &&
	       !target_range_holds(stack, search_space_word(space, address + SAVED(SP)));
}

static void look_for_way_back(void *context, uint64_t address, uint64_t word)
{
	struct way_back *way = context;
	struct search_space *space = way->space;
	uint64_t frame = address - processor.mark_offset;
	if (way->left_sp)
		return;
	if (word == (address ^ STACK_TAG_SWITCH)) {
		way->found_at = address;
		way->left_sp = search_space_word(space, address + WORD_SIZE);
	} else if (is_context_mark(word) && frame >= way->sp &&
		   is_first_signal_frame(space, frame, way->sp)) {
		way->found_at =
			search_space_word(space, frame + offsetof(ucontext_t, uc_stack.ss_sp)) +
			search_space_word(space, frame + offsetof(ucontext_t, uc_stack.ss_size));
		way->left_sp = search_space_word(space, frame + SAVED(SP)) - RED_ZONE_SIZE;
	}
}

/* Adds the parts of other stacks that are in use. Returns where `home` was left, or 0. */
static uint64_t trace_to_home(struct search_space *space, uint64_t sp, struct target_range home,
			      GArray *in_use)
{
	for (int i = 0; i < MAX_STACK_SWITCHES && sp; i++) {
		if (target_range_holds(home, sp))
			return sp;
		g_array_append_val(space->words, sp);
		/* Of an overflowed stack, the red zone is outside. */
		uint64_t end =
			MIN(surroundings(space, sp + RED_ZONE_SIZE).end, sp + MAX_OTHER_STACK_SIZE);
		struct way_back way = { .space = space, .sp = sp, .found_at = end };
		search_space_visit(space, (struct target_range){ .start = sp, .end = end },
				   look_for_way_back, &way);
		target_ranges_add(in_use, sp, MIN(way.found_at, end));
		sp = way.left_sp;
	}
	return 0;
}

struct move {
	struct search_space *space;
	uint64_t size;
	uint64_t tag;
};

static void look_for_move(void *context, uint64_t address, uint64_t word)
{
	struct move *move = context;
	if (word != (address ^ STACK_TAG_MOVE))
		return;
	move->tag = address;
	move->size = MAX(move->size, search_space_word(move->space, address + WORD_SIZE));
}

static void add_moved(void *context, uint64_t address, uint64_t word)
{
	const struct move *move = context;
	word &= processor.address_mask;
	const struct search_mapping *mapping = search_space_mapping(move->space, word);
	const struct live_block *next = search_space_block_from(move->space, word);
	if (!(mapping->protection & PROT_WRITE) || mapping->is_agents)
		return;
	uint64_t end = MIN(mapping->range.end, next ? next->start : UINT64_MAX);
	target_ranges_add(move->space->roots, word,
			  MIN(end, word + MIN(move->size, end) + CHUNK_HEADER_SIZE));
}

/*
 * In realloc() or mremap(), the content is at the old address or the new, and no table has either.
 * The thread has both, in a register or in a frame from the hook's down.
 */
static void add_moves(struct search_space *space, const struct thread_state *state,
		      const GArray *in_use)
{
	struct move move = { .space = space };
	for (size_t i = in_use->len; i--;) {
		struct target_range range = g_array_index(in_use, struct target_range, i);
		bool is_below_hook = move.tag;
		search_space_visit(space, range, look_for_move, &move);
		if (!is_below_hook)
			range.end = MIN(range.end, move.tag + HOOK_FRAME_SIZE);
		if (move.tag)
			search_space_visit(space, range, add_moved, &move);
	}
	for (size_t i = 0; move.tag && i < state->words->len; i++)
		add_moved(&move, 0, g_array_index(state->words, uint64_t, i));
}

static void add_storage(struct search_space *space, const struct loaded_images *images,
			uint64_t thread_pointer, uint64_t lowest)
{
	struct target_range around = surroundings(space, thread_pointer);
	uint64_t size = images->storage_size + SPARE_STORAGE_SIZE;
	uint64_t below = processor.has_storage_above ? processor.descriptor_below : size;
	uint64_t above = processor.has_storage_above ? size : processor.descriptor_size;
	uint64_t start =
		MAX(thread_pointer - MIN(below, thread_pointer), MAX(around.start, lowest));
	uint64_t end = MIN(around.end, thread_pointer + above);
	target_ranges_add(space->roots, start, end);
	if (processor.has_storage_above)
		target_ranges_add(space->storages, thread_pointer, end);
	else
		target_ranges_add(space->storages, start, MIN(thread_pointer, end));
	for (size_t i = 0; i < images->allocator_storages->len; i++) {
		struct target_range offsets =
			g_array_index(images->allocator_storages, struct target_range, i);
		target_ranges_add(space->holes, thread_pointer + offsets.start,
				  thread_pointer + offsets.end);
	}
}

/* Returns whether `first_stack` is this thread's. */
static bool add_thread(struct search_space *space, const struct thread_state *state,
		       const struct loaded_images *images, struct target_range first_stack,
		       bool is_first)
{
	uint64_t thread_pointer = state->thread_pointer;
	const struct search_mapping *mapping = search_space_mapping(space, thread_pointer);
	struct target_range home = { .start = surroundings(space, thread_pointer).start,
				     .end = thread_pointer };
	/* The one thread of a fork keeps the stack that it had. */
	bool is_exact = describes_stack(space, find_descriptor(space, thread_pointer), mapping);
	bool has_first_stack = !is_exact && is_first;
	if (has_first_stack)
		home = first_stack;
	else if (!is_exact)
		home.start = MAX(home.start, thread_pointer - MIN(MAX_STACK_SIZE, thread_pointer));

	g_autoptr(GArray) in_use = g_array_new(false, false, sizeof(struct target_range));
	uint64_t live_start = trace_to_home(space, state->sp, home, in_use) ?: home.start;
	target_ranges_add(in_use, live_start, home.end);
	if (is_exact || has_first_stack)
		target_ranges_add(space->dead_stacks, home.start, live_start);
	add_storage(space, images, thread_pointer,
		    target_range_holds(home, live_start) && !has_first_stack &&
				    (is_exact || live_start > home.start)
			    ? live_start
			    : 0);
	add_moves(space, state, in_use);
	g_array_append_vals(space->roots, in_use->data, in_use->len);
	g_array_append_vals(space->words, state->words->data, state->words->len);
	return has_first_stack;
}

struct descriptor_search {
	struct search_space *space;
	const struct search_mapping *mapping;
	uint64_t found;
};

static void look_for_descriptor(void *context, uint64_t address, uint64_t word)
{
	struct descriptor_search *search = context;
	if (word == address && !search->found &&
	    describes_stack(search->space, address, search->mapping))
		search->found = address;
}

/* The descriptor of a thread that has ended, or is yet to start, holds its result or argument. */
static void add_idle_stacks(struct search_space *space, GHashTable *busy)
{
	for (size_t i = 0; i < space->mappings->len; i++) {
		const struct search_mapping *mapping =
			&g_array_index(space->mappings, struct search_mapping, i);
		if (!mapping->is_anonymous || !mapping->is_written || mapping->is_agents ||
		    !guard_of(space, mapping) || g_hash_table_contains(busy, mapping))
			continue;
		struct descriptor_search search = { .space = space, .mapping = mapping };
		struct target_range range = mapping->range;
		range.end = MIN(range.end, range.start + MAX_STACK_SIZE);
		search_space_visit(space, range, look_for_descriptor, &search);
		if (!search.found)
			continue;
		target_ranges_add(space->dead_stacks, range.start, search.found);
		target_ranges_add(
			space->roots, search.found,
			MIN(mapping->range.end, search.found + processor.descriptor_size));
	}
}

void thread_roots_add(struct search_space *space, const GArray *states,
		      const struct loaded_images *images, pid_t pid)
{
	const struct search_mapping *named = search_space_named(space, "[stack]");
	struct target_range first_stack = named ? named->range : (struct target_range){ 0 };
	g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
	bool is_first_stack_owned = false;
	for (size_t i = 0; i < states->len; i++) {
		const struct thread_state *state = &g_array_index(states, struct thread_state, i);
		bool is_first = state->tid == pid || target_range_holds(first_stack, state->sp);
		is_first_stack_owned |= add_thread(space, state, images, first_stack, is_first);
		g_hash_table_add(busy, (void *)search_space_mapping(space, state->thread_pointer));
	}
	/* The environment is there, if nothing else. */
	if (!is_first_stack_owned)
		target_ranges_add(space->roots, first_stack.start, first_stack.end);
	add_idle_stacks(space, busy);
}

bool thread_roots_is_saved_context(struct search_space *space, uint64_t address)
{
	uint64_t context = address - SAVED(SP);
	uint64_t pc = search_space_word(space, context + SAVED(PC));
	return search_space_mapping(space, pc)->protection & PROT_EXEC &&
	       (!processor.marks_all_contexts ||
		is_context_mark(search_space_word(space, context + processor.mark_offset)));
}
