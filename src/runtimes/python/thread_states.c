#include "runtimes/python/thread_states.h"

#include "os/proc_files.h"
#include "runtimes/python/machine_code.h"

struct known_thread {
	struct python_thread thread;
	uint64_t tid_address;
};

void python_thread_states_deinit(struct python_thread_states *states)
{
	g_clear_pointer(&states->by_tid, g_hash_table_unref);
}

static uint64_t read_word(const struct python_memory *memory, uint64_t address)
{
	uint64_t word;
	return python_memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

static void add_thread(GHashTable *by_tid, const struct python_memory *memory,
		       struct python_thread thread)
{
	for (size_t i = 0; thread.descriptor && i < G_N_ELEMENTS(python_tid_offsets); i++) {
		struct known_thread known = { .thread = thread,
					      .tid_address =
						      thread.descriptor + python_tid_offsets[i] };
		void *tid = GUINT_TO_POINTER((uint32_t)read_word(memory, known.tid_address));
		/* A state that waits for its thread to start has the descriptor of its maker. */
		g_hash_table_insert(by_tid, tid, g_memdup2(&known, sizeof(known)));
	}
}

/* All at once, since a search for each of a thousand threads would take a second. */
static void list_threads(GHashTable *by_tid, const struct python_memory *memory,
			 const struct python_runtime *runtime)
{
	const struct python_layout *layout = &runtime->layout;
	g_hash_table_remove_all(by_tid);
	size_t steps = 0;
	for (uint64_t interpreter =
		     read_word(memory, runtime->address + layout->runtime_interpreters);
	     interpreter && steps++ < PYTHON_MAX_SEARCH;
	     interpreter = read_word(memory, interpreter + layout->interpreter_next)) {
		for (uint64_t state = read_word(memory, interpreter + layout->interpreter_threads);
		     state && steps++ < PYTHON_MAX_SEARCH;
		     state = read_word(memory, state + layout->thread_next))
			add_thread(
				by_tid, memory,
				(struct python_thread){
					.descriptor = read_word(memory, state + layout->thread_id),
					.state = state });
	}
}

struct python_thread python_thread_states_find(struct python_thread_states *states,
					       const struct python_memory *memory,
					       const struct python_runtime *runtime, uint32_t tid)
{
	uint32_t inner_tid = states->by_tid && !states->has_own_ids
				     ? tid
				     : (uint32_t)proc_files_identity((pid_t)tid).inner_pid;
	if (!inner_tid)
		return (struct python_thread){ 0 };
	states->has_own_ids = inner_tid != tid;
	if (!states->by_tid)
		states->by_tid = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	void *key = GUINT_TO_POINTER(inner_tid);
	const struct known_thread *known = g_hash_table_lookup(states->by_tid, key);
	if (!known || (uint32_t)read_word(memory, known->tid_address) != inner_tid) {
		list_threads(states->by_tid, &(struct python_memory){ .pid = memory->pid },
			     runtime);
		known = g_hash_table_lookup(states->by_tid, key);
	}
	return known ? known->thread : (struct python_thread){ 0 };
}
