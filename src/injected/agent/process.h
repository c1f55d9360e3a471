/*
 * The agent's state in one process. The kernel wipes it in a forked child, however that was made,
 * and withholds all our other memory from it. A child thus starts afresh with every lock open, and
 * knows nothing of its parent's blocks.
 *
 * Joining fills it in, and then publishes it through `state` and `generation`. A thread that has
 * not taken the lock must acquire one of these before it follows a pointer here, unless it holds a
 * block that is in the table: whoever entered that had done so.
 */
#pragma once

#include "injected/agent/layout.h"
#include "injected/agent/next.h"
#include "injected/shared/key_map.h"

enum process_state {
	PROCESS_NEW,
	PROCESS_JOINING,
	PROCESS_RECORDING,
	PROCESS_LEFT_ALONE,
};

/* Blocks are told apart by their resource, and the lowest and the highest bits of their address. */
#define BLOCK_HIGH_BITS (SYSTEM_ADDRESS_BITS - SYSTEM_USUAL_ADDRESS_BITS)
#define BLOCK_PLANES ((RESOURCE_COUNT + 1) << BLOCK_HIGH_BITS << BLOCK_STRIDE_BITS)

#define PYTHON_MEMO_SIZE (2 << 20)

struct process {
	/* Never 0 while recording. A change makes each thread drop what it has remembered. */
	_Alignas(MAX_PAGE_SIZE) uint32_t generation;
	bool tracks_every_block;
	bool is_usual; /* that, glibc's blocks count as requested, and no leaks or Python */
	bool has_many_threads;
	bool wipes_freed_blocks; /* since a search for leaks takes free memory for a root */
	bool has_foreign_blocks; /* see BLOCK_IS_FOREIGN */
	struct agent_settings settings;
	struct agent_memory *shared;
	const uint32_t *keeper; /* the mailbox's */
	uint32_t *row_owners;
	struct key_map sites;
	struct key_map nodes;
	struct key_map rows;
	union agent_block **block_planes[BLOCK_PLANES];
	struct python_runtime python;
	uint64_t python_code_type; /* 0 unless we are told of each code object that is freed */
	uint32_t python_era;	   /* changes when the interpreter ends */
	uint64_t *python_memo;
	struct key_map python_sites; /* and codes, by fingerprint */

	_Alignas(64) uint32_t lock; /* guards what follows, the log, and all insertions above */
	uint32_t entry_lock;	    /* of the stack on which threads join; taken before `lock` */
	uint32_t slot_lock;	    /* see thread_slots.c; nothing is taken under it */
	bool lock_blocked_signals;
	enum process_state state;
	uint32_t first_generation; /* earlier ones were an ancestor's */
	int pid;
	uint32_t counts[RECORD_TYPE_COUNT];
	struct thread *threads; /* a ring */
	struct code_map *code_map;
	struct key_map interned;  /* sites, by what stays the same when code is reloaded */
	int64_t name_file_size;	  /* when the recorder was last asked about it */
	bool is_forgetting_sites; /* that the recorder no longer lists as replaced */
	char *spare_memory;
	size_t spare_size;
};

extern struct process process;

static inline enum process_state process_state(void)
{
	return __atomic_load_n(&process.state, __ATOMIC_ACQUIRE);
}

static inline bool process_is_recording(void)
{
	return process_state() == PROCESS_RECORDING;
}

/* If so, all that python_adopt() has set up may be used. */
static inline bool process_has_python(void)
{
	return __atomic_load_n(&process.python.address, __ATOMIC_ACQUIRE);
}

/* Signals wait while it is held, so no handler can leave it locked. */
void process_lock(void);
void process_unlock(void);

/* With the lock held. Joins the recorder if need be, and returns whether this is recorded. */
bool process_join(void);

/* With the lock held. */
void process_start_generation(void);

static inline bool process_has_lost_recorder(void)
{
	return process.shared->is_stopped | (*process.keeper & FUTEX_OWNER_DIED);
}

/* From here on, hooks only pass calls on. */
void process_stop(void);

/* For a child on a kernel that does not wipe. */
void process_reset(void);

/* A child of vfork() shares our memory, but not our descriptors or our end. */
static inline bool process_is_own(void)
{
	long pid = system_call(getpid, 0);
	return pid == process.pid || pid < 0;
}

/* Zeros, backed by memory once they are touched. NULL on failure. */
void *process_map(size_t size);
void process_unmap(void *memory, size_t size);

/* With the lock held. Small, zeroed, and never freed. NULL on failure. */
void *process_allocate(size_t size);

/* With the lock held. Appends a record and its text, and returns its number, or 0 if it is full. */
uint32_t process_log(enum agent_record_type type, const void *record, size_t size,
		     const char *text);
