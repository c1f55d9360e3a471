/*
 * In place of thread-local storage, a table that is indexed by a hash of the thread pointer. A new
 * thread often gets the pointer of one that has ended, so a slot also checks the thread's id in the
 * C library's descriptor. Until there is a descriptor, and in Go, the id itself is the key.
 */
#include "injected/agent/ledger.h"
#include "injected/shared/lock.h"

#define MAX_PROBES 128

/* The first serves all threads that find no room, and records nothing. */
struct thread_slot thread_slots[BOOT_SLOT_COUNT + 1];
uint64_t thread_slot_count;

/* An entry keeps its slot for good, and 0 ends a search. */
uint16_t thread_slot_numbers[1 << SLOT_INDEX_BITS];

_Static_assert(sizeof(struct thread_slot) == BOOT_SLOT_SIZE, "as the recorder reads them");
_Static_assert(LENGTH_OF(thread_slot_numbers) <= BOOT_SLOT_COUNT, "a slot for each entry");

static inline uint16_t *number_at(uint64_t key, size_t probe)
{
	return &thread_slot_numbers[(thread_slot_hash(key) + probe) %
				    LENGTH_OF(thread_slot_numbers)];
}

static struct thread_slot *find(uint64_t key)
{
	for (size_t i = 0; i < MAX_PROBES && *number_at(key, i); i++) {
		if (thread_slots[*number_at(key, i)].header.key == key)
			return &thread_slots[*number_at(key, i)];
	}
	return NULL;
}

static bool has_ended(const struct slot_header *header)
{
	if (header->id == &header->tid)
		return system_call(tgkill, header->pid, header->tid, 0) == -ESRCH;
	long result = system_compare_word((uint64_t)header->id, header->tid);
	return result == -EAGAIN || result == -EFAULT;
}

static struct thread_slot *find_vacant(uint64_t key)
{
	for (size_t i = 0; i < MAX_PROBES; i++) {
		uint16_t *number = number_at(key, i);
		if (!*number)
			*number = ++thread_slot_count;
		if (!thread_slots[*number].header.key || has_ended(&thread_slots[*number].header))
			return &thread_slots[*number];
	}
	return NULL;
}

static struct thread_slot *claim(uint64_t key, int tid, int pid)
{
	struct thread_slot *slot = find(key);
	const struct thread_slot *before_descriptor = find(tid);
	bool has_forked = slot && slot->header.pid != pid && tid == pid;
	if (!slot && !(slot = find_vacant(key))) {
		thread_slots[0].state.is_busy = true;
		if (process.state == PROCESS_RECORDING)
			ledger_count_dropped();
		return &thread_slots[0];
	}
	if (has_forked)
		slot->state.direct_bytes_to_skip = 0;
	else if (before_descriptor && before_descriptor != slot)
		slot->state = before_descriptor->state;
	else
		slot->state = (struct thread_local_state){ .generation = UINT32_MAX };
	slot->state.thread_pointer = key == (uint64_t)tid ? 0 : key;
	uint64_t id = thread_find_id(slot->state.thread_pointer, tid);
	struct slot_header *header = &slot->header;
	header->pid = pid;
	header->table_uses = 0;
	__atomic_store_n(&header->key, key, __ATOMIC_RELAXED);
	__atomic_store_n(&header->id, id ? (const int32_t *)id : &header->tid, __ATOMIC_RELEASE);
	__atomic_store_n(&header->tid, tid, __ATOMIC_RELEASE);
	return slot;
}

struct thread_slot *thread_slot_find_or_claim(void)
{
	static const uint64_t all = UINT64_MAX;
	uint64_t key = thread_slot_descriptor() ?: (uint64_t)system_call(gettid, 0);
	struct thread_slot *slot = find(key);
	if (slot && thread_slot_is_own(&slot->header, key))
		return slot;
	uint64_t mask;
	bool has_blocked = !system_call(rt_sigprocmask, SIG_BLOCK, &all, &mask, sizeof(all));
	/* A fork must not inherit the lock, also before this process has joined. */
	system_call(madvise, &process, sizeof(process), MADV_WIPEONFORK);
	lock_take(&process.slot_lock);
	/* A signal's handler may have come first. */
	slot = find(key);
	if (!slot || !thread_slot_is_own(&slot->header, key))
		slot = claim(key, (int)system_call(gettid, 0), (int)system_call(getpid, 0));
	lock_release(&process.slot_lock);
	if (has_blocked)
		system_call(rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof(mask));
	return slot;
}
