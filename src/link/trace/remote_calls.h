/*
 * Has a stopped thread make system calls for us. The instruction is followed by others that put
 * back all of its registers and resume what it was doing, so the tracer may die at any step. The
 * thread keeps its stack, flags, vector registers, signal mask and errno.
 */
#pragma once

#include <sys/syscall.h>

#include "link/trace/excursion.h"
#include "link/trace/frozen_threads.h"
#include "os/error.h"

struct remote_calls {
	pid_t pid;
	struct tracee *thread;
	const struct filters *seccomp;
	uint64_t place; /* of the instructions */
	size_t size;	/* of the room there */
	struct excursion excursion;
	bool is_away; /* the thread is there, and `registers` are those to go back to */
};

/* `seccomp` are the process's. Needs a deinit either way. */
bool remote_calls_init(struct remote_calls *calls, const struct frozen_threads *threads,
		       const struct filters *seccomp, GError **error);
void remote_calls_deinit(struct remote_calls *calls);

/* From now on `thread`, which is stopped, makes the calls. */
bool remote_calls_switch(struct remote_calls *calls, struct tracee *thread);

/* A failure is a negative errno. A call that a filter forbids is not made, and gives -ENOSYS. */
long remote_calls_make(struct remote_calls *calls, long number, const long arguments[6]);

#define REMOTE_CALL(calls, name, ...) \
	remote_calls_make(calls, SYS_##name, (const long[6]){ __VA_ARGS__ })
