/*
 * The agent's state in one thread, and the two ways in which a hook may use it.
 *
 * The quick way, between thread_claim() and thread_release(), runs on the program's stack and can
 * be interrupted anywhere. It uses little stack, takes no lock and only finds what is in the tables
 * already. A signal's handler may allocate in the middle of it, switch to another coroutine, or
 * never return. So a claim names a word in the frame of its maker, and lapses once that word has
 * been overwritten. While a claim may still hold, later hooks get a spare `struct thread`, with a
 * memo and rows of its own. The interrupted call can thus go on at any time, or never.
 *
 * All else goes through thread_run(), on a stack of the agent's and with signals blocked. No
 * handler of the program ever sees that stack or leaves a lock behind, and the thread cannot be
 * cancelled there. It costs two system calls.
 */
#pragma once

#include "injected/agent/freestanding/boot_layout.h"
#include "injected/agent/process.h"
#include "injected/agent/stack_memo.h"
#include "injected/agent/thread_layout.h"
#include "injected/agent/timer.h"
#include "injected/agent/walk.h"

/* Lies in the frame of the function that makes it, and holds what it claims. */
typedef struct thread *volatile thread_claim_word;

/* It outlives its thread, whose last allocations come after every destructor, and is then reused.
 */
struct thread {
	thread_claim_word *claim;   /* NULL while no hook is using this the quick way */
	uint32_t id;		    /* in the log */
	uint32_t generation;	    /* the process's, when the memo was last emptied */
	struct address_range stack; /* the part of its own stack that is known to be readable */
	struct stack_memo memo;
	int64_t held_back[RESOURCE_COUNT]; /* changes that the gauges do not have yet */
	uint64_t last_block;
	uint64_t skip_after_last_block;
	uint64_t random_state;

	uint64_t stack_floor; /* what lies below is some other stack */
	struct site_list walked;
	struct thread *spare;
	uint32_t spare_for; /* the id of the thread that a spare last served */

	/* A spare has none of these. */
	void *own_stack;
	struct registers hook_registers; /* on the program's stack, during thread_run() */
	struct site_list walked_at_tick;
	struct thread_timer timer;
	int tid;
	uint64_t id_address; /* of a word that holds it while the thread lives; or 0 */
	bool stands_for_many;
	struct thread *next;
};

/* See outer_call.h. */
struct outer_call {
	const uint64_t *frame; /* of the hook whose real call is under way, or was left; or NULL */
	uint64_t return_address;
};

struct thread_local_state {
	uint64_t bytes_to_skip;	       /* allocations that fit in this are not looked at */
	uint64_t direct_bytes_to_skip; /* the same for hooks that are not exported */
	struct thread *thread;
	struct thread *active; /* `thread`, or the spare that hooks use in its place */
	uint32_t generation;   /* the process's, when `thread` was last checked */
	bool is_busy;	       /* calls of hooks are our own */
	bool is_in_allocator;  /* or was, when a signal's handler left it for good */
	bool blocks_signals;
	uint64_t signal_mask;	/* while `blocks_signals`, the one to go back to */
	uint64_t left_stack_at; /* the program's stack pointer during thread_run(), or 0 */
	/* C++ libraries round some requests up before they call the C allocator. */
	size_t size_before_rounding;
	size_t rounded_size;

	struct python_variable python_state;

	/* For hooks_patched.c. */
	struct outer_call outer_call;
	size_t (*usable_size)(void *block);

	/* For signal_stack.c. A forked child keeps it, as it keeps the kernel's setting. */
	struct address_range our_signal_stack;
	/* For signal_restart_wait(), where a call's result takes the place of its first argument.
	 */
	struct expected_wait {
		long number;
		long first;
		long second;
	} expected_wait;
#if !AGENT_IS_PRELOADED
	bool began_in_session;	 /* so the recorder has given it no timer */
	uint64_t thread_pointer; /* 0 if there is no descriptor */
#endif
};

#if AGENT_IS_PRELOADED
extern __thread struct thread_local_state local;
#define thread_descriptor() system_thread_pointer()
#else
struct thread_slot {
	_Alignas(BOOT_SLOT_SIZE) struct slot_header header;
	struct thread_local_state state;
};

extern struct agent_boot boot;

#include "injected/agent/freestanding/thread_slots.h"

#define local (thread_slot()->state)
#define thread_descriptor() local.thread_pointer
#endif

/*
 * In the freestanding agent, each function that uses `local` looks it up again. On the usual path a
 * hook therefore passes it on. The preloaded agent is better off with one more free register.
 */
#define LOCAL_HINT (AGENT_IS_PRELOADED ? NULL : &local)
#define LOCAL_FROM(hint) (AGENT_IS_PRELOADED ? &local : (hint))

/* Returns what it was before. */
static inline bool thread_set_busy(bool is_busy)
{
	bool was_busy = local.is_busy;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	local.is_busy = is_busy;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return was_busy;
}

static inline bool thread_is_current(void)
{
	return local.generation == __atomic_load_n(&process.generation, __ATOMIC_ACQUIRE);
}

/* NULL if the quick way is closed. Otherwise thread_release() must follow. */
static inline struct thread *thread_claim(const struct thread_local_state *own,
					  thread_claim_word *word)
{
	if (likely(own->generation == __atomic_load_n(&process.generation, __ATOMIC_ACQUIRE) &&
		   !own->is_busy)) {
		struct thread *thread = *word = own->active;
		if (likely(system_set_if_null((void **)&thread->claim, (void *)word)))
			return thread;
		/* The claim in the way may be an abandoned one, at this very address. */
		*word = NULL;
	}
	return NULL;
}

static inline void thread_release(struct thread *thread)
{
	__atomic_signal_fence(__ATOMIC_RELEASE);
	__atomic_store_n(&thread->claim, NULL, __ATOMIC_RELAXED);
}

/* Returns whether thread_restore_signals() must follow, which it must not if this is nested. */
bool thread_block_signals(void);
void thread_restore_signals(void);

typedef void thread_task(struct thread *thread, void *argument);

/* Joins the recorder if need be. Fails without running `task` if this call is not to be recorded.
 */
bool thread_run(thread_task *task, void *argument);

/* Makes sure that the process and this thread are known to the recorder. */
static inline void thread_introduce(void)
{
	if (!thread_is_current())
		thread_run(NULL, NULL);
}

/* Whether the recorder wants any of `features`. */
static inline bool thread_records(enum agent_feature features)
{
	if (unlikely(!__atomic_load_n(&process.generation, __ATOMIC_ACQUIRE)))
		thread_introduce();
	return process.settings.features & features;
}

/* For a thread that has joined while it was on another stack than the one with `sp`. */
void thread_find_stack(struct thread *thread, uint64_t sp);

/* Whether `sp` is in the thread's own stack, whose known part then reaches down to it. */
bool thread_owns_stack_at(struct thread *thread, uint64_t sp);
