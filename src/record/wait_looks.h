/*
 * A look at a thread from outside, which finds the stack of its wait without stopping it.
 *
 * /proc gives a blocked thread's system call, stack pointer and program counter, and its memory the
 * rest. The thread may wake at any moment, so a stack counts only if the scheduler's counts show
 * that it did not run from before the first reading until after the last.
 *
 * The shortest waits often end within those microseconds, and to drop them would give their share
 * to longer ones. So a stack also counts if it is one that has passed that test before.
 */
#pragma once

#include "record/live_stack.h"
#include "record/thread_files.h"
#include "record/wait_shares.h"

enum look_result {
	LOOK_RUNNING, /* or ready to run */
	LOOK_NEW_WAIT,
	LOOK_SAME_WAIT, /* it has not run since the last look, though it may have been woken */
	LOOK_GONE,
};

struct look {
	enum look_result result;
	int64_t time;
	struct thread_counts counts;
	struct wait_place place; /* of a wait */
};

struct watched_thread {
	struct thread_files files;
	struct look last;
	struct live_pages pages; /* that its last stack needed */
};

void watched_thread_init(struct watched_thread *thread, uint32_t pid, uint32_t tid);
void watched_thread_deinit(struct watched_thread *thread);

/* For one that a look found in the same wait: whether that is over, and it lacks only a CPU. */
bool watched_thread_is_woken(struct watched_thread *thread);

struct wait_looks;

/* `must_list_mappings` if no events tell the recording's tasks of new code. */
struct wait_looks *wait_looks_new(struct recording *recording, bool must_list_mappings);
void wait_looks_free(struct wait_looks *looks);

/* The place of a thread that waits for the recorder, under `stack`, which may be 0. */
struct wait_place wait_looks_own_place(struct recording *recording, uint32_t stack);

/* The result is also in `thread->last`. */
const struct look *wait_looks_take(struct wait_looks *looks, struct live_process *process,
				   struct watched_thread *thread);
