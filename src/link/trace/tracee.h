/* One thread under ptrace. Its stops are polled for, so that nobody else's wait can take them. */
#pragma once

#include <signal.h>
#include <stdbool.h>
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

struct tracee {
	pid_t tid;
	bool is_stopped; /* by an interrupt, and then `registers` are known */
	int signal;	 /* of the last stop */
	struct user_regs_struct registers;
};

enum tracee_stop tracee_wait(struct tracee *tracee, int64_t deadline);

/* Lets signals through until an interrupt, which must be on its way, has stopped the thread. */
enum tracee_stop tracee_settle(struct tracee *tracee, int64_t deadline);

/*
 * Takes a thread from any other stop to an interrupt. `signal` is delivered unless it is 0. Both
 * functions drop a tick of the agent's, which would end the system call that we have interrupted.
 */
bool tracee_interrupt_again(struct tracee *tracee, int signal);

/* For a stopped thread with an interrupted call: drops a pending tick, and says if there was one.
 */
bool tracee_drop_tick(struct tracee *tracee);

bool tracee_store_registers(const struct tracee *tracee);

/* Whether it still stands where `registers` say. */
bool tracee_is_unchanged(const struct tracee *tracee);

static inline uint64_t tracee_pc(const struct tracee *tracee)
{
	return tracee->registers.rip;
}

static inline uint64_t tracee_sp(const struct tracee *tracee)
{
	return tracee->registers.rsp;
}

static inline uint64_t tracee_thread_pointer(const struct tracee *tracee)
{
	return tracee->registers.fs_base;
}

static inline bool tracee_is_in_call(const struct tracee *tracee)
{
	return (long)tracee->registers.orig_rax >= 0;
}

/* The call that it is to start again as it goes on, or -1. */
static inline long tracee_restarted_call(const struct tracee *tracee)
{
	return (long)tracee->registers.rax < 0 ? (long)tracee->registers.orig_rax : -1;
}

static inline bool tracee_go_to(struct tracee *tracee, uint64_t pc)
{
	tracee->registers.rip = pc;
	return tracee_store_registers(tracee);
}
