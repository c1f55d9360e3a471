#include "injected/agent/process.h"

#include <string.h>

#include "injected/agent/code_map.h"
#include "injected/agent/fatal_signal.h"
#include "injected/agent/host.h"
#include "injected/agent/python.h"
#include "injected/agent/thread.h"
#include "injected/shared/lock.h"
#include "injected/shared/member.h"
#include "injected/shared/own_memory.h"

#define SPARE_MEMORY_SIZE (64 << 10)

struct process process;
struct places places;

/* This outlives a fork, so that no child repeats a generation that its thread has seen. */
static uint32_t last_generation;

void process_lock(void)
{
	bool has_blocked = thread_block_signals();
	lock_take(&process.lock);
	process.lock_blocked_signals = has_blocked;
}

void process_unlock(void)
{
	bool has_blocked = process.lock_blocked_signals;
	lock_release(&process.lock);
	if (has_blocked)
		thread_restore_signals();
}

void *process_map(size_t size)
{
	void *memory = own_memory_map(0, size);
	if (!memory)
		return NULL;
	system_call(madvise, memory, size, MADV_DONTFORK);
	host_note_mapping(memory, size);
	return memory;
}

void *key_map_provide_memory(size_t size)
{
	/* It replaces half as much. */
	process.shared->hash_table_bytes += size / 2;
	return process_map(size);
}

void process_unmap(void *memory, size_t size)
{
	host_note_unmapping(memory);
	system_call(munmap, memory, size);
}

void *process_allocate(size_t size)
{
	size = (size + 15) & -16;
	if (size > process.spare_size) {
		process.spare_memory = process_map(SPARE_MEMORY_SIZE);
		process.spare_size = process.spare_memory ? SPARE_MEMORY_SIZE : 0;
	}
	if (size > process.spare_size)
		return NULL;
	process.spare_size -= size;
	return process.spare_memory + process.spare_size;
}

uint32_t process_log(enum agent_record_type type, const void *record, size_t size, const char *text)
{
	struct agent_memory *shared = process.shared;
	/* Stacks leave room for the rows that keep the totals right without them. */
	bool is_of_stack = type == RECORD_SITE || type == RECORD_NODE || type == RECORD_BYTES ||
			   type == RECORD_PYTHON_CODE;
	struct log_place log = agent_log(shared, shared->row_capacity,
					 shared->log_capacity / 8 * (is_of_stack ? 7 : 8));
	return log_append(log, type, record, size, text, text ? strlen(text) + 1 : 0)
		       ? ++process.counts[type]
		       : 0;
}

static void set_state(enum process_state state)
{
	__atomic_store_n(&process.state, state, __ATOMIC_RELEASE);
}

static bool join(void)
{
	if (!host_prepare())
		return false;
	system_call(madvise, &process, sizeof(process), MADV_WIPEONFORK);
	process.pid = (int)system_call(getpid, 0);
	struct link_reply reply;
	if (!(process.shared = member_join(0, &reply)))
		return false;
	host_note_mapping(process.shared, reply.place.size);
	process.keeper = &member.mailbox->keeper;
	process.row_owners = process_map(process.shared->row_capacity * sizeof(uint32_t));
	if (!process.row_owners || !key_map_init(&process.sites) || !key_map_init(&process.nodes) ||
	    !key_map_init(&process.rows) || !key_map_init(&process.interned) || !code_map_start())
		return false;

	process.shared->agent = (struct link_range){ places.agent.start, places.agent.end };
	if (places.allocator.start != places.libc.start)
		process.shared->allocator =
			(struct link_range){ places.allocator.start, places.allocator.end };
	process.shared->is_forked = last_generation > 0 || places.has_older_blocks;
	__atomic_store_n(&process.shared->has_started, true, __ATOMIC_RELEASE);
	process.settings = process.shared->settings;
	process.tracks_every_block =
		process.settings.features & AGENT_HEAP && !process.settings.sample_bytes;
	process.wipes_freed_blocks =
		process.settings.features & AGENT_LEAKS &&
		(last_generation || !(process.settings.features & AGENT_FOR_LIFE));
	process.is_usual = process.tracks_every_block && places.allocator_is_libc &&
			   !process.settings.charge && !(process.settings.features & AGENT_LEAKS);
	process.first_generation = last_generation + 1;
	set_state(PROCESS_RECORDING);
	host_start();
	python_adopt();
	process_start_generation();
	if (process.settings.features & AGENT_LEAKS)
		fatal_signal_start();
	return true;
}

bool process_join(void)
{
	if (process_state() != PROCESS_NEW)
		return process_is_recording();
	set_state(PROCESS_JOINING);
	if (join())
		return true;
	set_state(PROCESS_LEFT_ALONE);
	return false;
}

void process_start_generation(void)
{
	if (process_is_recording())
		__atomic_store_n(&process.generation, ++last_generation, __ATOMIC_RELEASE);
}

void process_stop(void)
{
	set_state(PROCESS_LEFT_ALONE);
	process.tracks_every_block = process.is_usual = false;
	__atomic_store_n(&process.generation, 0, __ATOMIC_RELEASE);
}

void process_reset(void)
{
	if (process_state() != PROCESS_NEW && !process_is_own())
		memset(&process, 0, sizeof(process));
}
