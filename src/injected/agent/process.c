#include "injected/agent/process.h"

#include <string.h>
#include <sys/resource.h>

#include "injected/agent/channel.h"
#include "injected/agent/code_map.h"
#include "injected/agent/thread.h"
#include "injected/shared/lock.h"

#define SPARE_MEMORY_SIZE (64 << 10)

struct process process;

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

static void *map_for_this_process(size_t size, int flags, int fd)
{
	long address =
		system_call(mmap, 0, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd);
	if (address < 0)
		return NULL;
	system_call(madvise, address, size, MADV_DONTFORK);
	system_call(madvise, address, size, MADV_DONTDUMP);
	return (void *)address;
}

void *process_map(size_t size)
{
	void *memory = map_for_this_process(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	/* Most of it is sparse. */
	if (memory)
		system_call(madvise, memory, size, MADV_NOHUGEPAGE);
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
	bool is_of_stack = type == RECORD_SITE || type == RECORD_NODE;
	struct log_place log = agent_log(shared, shared->row_capacity,
					 shared->log_capacity / 8 * (is_of_stack ? 7 : 8));
	return log_append(log, type, record, size, text, text ? strlen(text) + 1 : 0)
		       ? ++process.counts[type]
		       : 0;
}

const char *process_find_variable(char *const *variables, const char *name)
{
	size_t length = strlen(name);
	for (; variables && *variables; variables++) {
		if (!strncmp(*variables, name, length) && (*variables)[length] == '=')
			return *variables + length + 1;
	}
	return NULL;
}

static struct agent_memory *fetch_shared_memory(void)
{
	struct rlimit address_space = { RLIM_INFINITY, RLIM_INFINITY };
	system_call(getrlimit, RLIMIT_AS, &address_space);
	struct question question = { REQUEST_JOIN, .words = { address_space.rlim_cur } };
	struct answer answer;
	if (!channel_ask(&question, &answer) || answer.fd < 0)
		return NULL;
	struct agent_memory *shared =
		map_for_this_process(answer.reply.memory_size, MAP_SHARED, answer.fd);
	system_call(close, answer.fd);
	return shared;
}

bool process_join(void)
{
	if (process.state != PROCESS_NEW)
		return process.state == PROCESS_RECORDING;
	process.state = PROCESS_LEFT_ALONE;
	system_call(madvise, &process, sizeof(process), MADV_WIPEONFORK);
	if (!next_found()->agent.end || !(process.shared = fetch_shared_memory()))
		return false;
	process.row_owners = process_map(process.shared->row_capacity * sizeof(uint32_t));
	if (!process.row_owners || !key_map_init(&process.sites) || !key_map_init(&process.nodes) ||
	    !key_map_init(&process.rows) || !key_map_init(&process.interned) || !code_map_start())
		return false;

	process.pid = (int)system_call(getpid, 0);
	process.settings = process.shared->settings;
	process.tracks_every_block =
		process.settings.features & AGENT_HEAP && !process.settings.sample_bytes;
	process.state = PROCESS_RECORDING;
	process.first_generation = last_generation + 1;
	process_start_generation();
	return true;
}

void process_start_generation(void)
{
	if (process.state == PROCESS_RECORDING)
		__atomic_store_n(&process.generation, ++last_generation, __ATOMIC_RELEASE);
}

void process_stop(void)
{
	process.state = PROCESS_LEFT_ALONE;
	process.tracks_every_block = false;
	__atomic_store_n(&process.generation, 0, __ATOMIC_RELEASE);
}

void process_reset(void)
{
	if (process.state != PROCESS_NEW && !process_is_own())
		memset(&process, 0, sizeof(process));
}
