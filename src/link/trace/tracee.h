/*
 * One thread under ptrace. Its stops are polled for, so that nobody else's wait can take them.
 *
 * For a thread that is stopped, the processor's own header gives tracee_pc(), tracee_set_pc() and
 * tracee_sp(), and of a system call tracee_argument(), from 0, and tracee_result().
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum tracee_stop {
	STOP_NONE, /* the deadline has passed */
	STOP_ENDED,
	STOP_INTERRUPT, /* ours, or that of job control */
	STOP_SIGNAL,
	STOP_SYSTEM_CALL,
	STOP_EXEC,
	STOP_VFORK,
};

/* What the kernel leaves in the result of a system call that it is to start again. */
enum restart {
	RESTART_NONE,
	RESTART_IF_ALLOWED = 512,
	RESTART_ALWAYS,
	RESTART_UNLESS_HANDLED,
	RESTART_BY_OWN_CALL = 516,
};

struct tracee {
	pid_t tid;
	bool is_stopped; /* by an interrupt, and then `registers` are known */
	int signal;	 /* of the last stop */
	struct user_regs_struct registers;
	/* How a handler is to affect the call that they repeat, where they do not tell it. */
	enum restart restart;
};

#if defined(__x86_64__)
#include "link/trace/tracee_x86_64.h"
#elif defined(__aarch64__)
#include "link/trace/tracee_aarch64.h"
#endif

enum tracee_stop tracee_wait(struct tracee *tracee, int64_t deadline);

/* Lets signals through until an interrupt, which must be on its way, has stopped the thread. */
enum tracee_stop tracee_settle(struct tracee *tracee, int64_t deadline);

/*
 * Takes a thread from any other stop to an interrupt. `signal` is delivered unless it is 0. Both
 * functions drop a tick of the agent's, which would end the system call that we have interrupted.
 */
bool tracee_interrupt_again(struct tracee *tracee, int signal);

/*
 * For a stopped thread with an interrupted call: drops a pending tick, and delivers any signal that
 * the kernel might not let end the call. Says if there was one.
 */
bool tracee_take_signals(struct tracee *tracee);

bool tracee_load_registers(struct tracee *tracee);
bool tracee_store_registers(const struct tracee *tracee);
uint64_t tracee_thread_pointer(const struct tracee *tracee);

/* Whether it is on its way out of a system call. On AArch64 it may also be about to make one. */
bool tracee_is_in_call(const struct tracee *tracee);

/* The call that it is to start again as it goes on, or -1. */
long tracee_restarted_call(const struct tracee *tracee);

/* Before a signal is delivered, whose handler may have to end that call. */
void tracee_expect_signal(struct tracee *tracee, int signal);

/* Whether it still stands where `registers` say. */
bool tracee_is_unchanged(const struct tracee *tracee);

static inline bool tracee_go_to(struct tracee *tracee, uint64_t pc)
{
	tracee_set_pc(tracee, pc);
	return tracee_store_registers(tracee);
}
