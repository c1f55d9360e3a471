/*
 * The signals that we were sent, each held for a moment until the witnesses can tell who else got
 * it. They come out in the order in which they came in.
 */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/types.h>

#include "os/witnesses.h"

struct held_signal {
	struct signalfd_siginfo info;
	int64_t arrival;
	int64_t sent_until;	 /* by when its sender has got round to everybody */
	int64_t sender_cpu_time; /* at the arrival */
	enum signal_reach reach; /* once it is taken */
};

struct held_signals {
	struct witnesses *witnesses;
	GQueue queue;
	struct held_signal last; /* that was taken */
};

/* The witnesses are children of the calling thread. Without a `command` there are none. */
void held_signals_init(struct held_signals *held, char **command);
void held_signals_deinit(struct held_signals *held);

void held_signals_add(struct held_signals *held, const struct signalfd_siginfo *info);
void held_signals_clear(struct held_signals *held);

/* To be called whenever the witnesses' descriptor is readable. */
void held_signals_listen(struct held_signals *held);

/*
 * The oldest signal, once its reach is known and `command` (or 0) has taken the one before; or
 * NULL. It lasts until the next call. While any is held, call this every millisecond or so.
 */
const struct held_signal *held_signals_take(struct held_signals *held, pid_t command);

/* Sends it to a process, unless that has had it. */
void held_signal_pass_on(const struct held_signal *signal, pid_t pid);

/* The same for the command, and for the group of one that would have led ours. */
void held_signal_pass_to_command(const struct held_signal *signal, pid_t command);
