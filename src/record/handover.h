/*
 * Python's frames can only be read at the moment of a sample, which the perf capture cannot do. So
 * as soon as a process maps an interpreter, it gets the freestanding agent with its timers, and the
 * kernel's samples of it are dropped from the moment at which it stood still for that.
 *
 * The sampler goes on following all tasks. The agent passes to forks, and ends with an exec, unless
 * that is of the same program again.
 */
#pragma once

#include "record/sampled_event.h"

struct handover;

struct handover_host {
	struct recording *recording;
	struct sampled_event *clock;
	int events;			     /* an epoll set that wakes the sampler */
	void (*update_tasks)(void *context); /* takes all records of the kernel up to now */
	/* Before we stop a process, and with 0 once it runs again. */
	void (*note_stop)(void *context, pid_t pid);
	void *context;
};

struct handover *handover_new(struct handover_host host);
void handover_free(struct handover *handover);

/* For a python_watcher. */
void handover_notice(struct handover *handover, const struct live_process *process, bool has_come);

/* Whether the agent has the time of this sample, which is then to be dropped. */
bool handover_covers(struct handover *handover, struct live_process *process, int64_t time);

/* Why a process has kept the kernel's samples, for its gap; or NULL. */
const char *handover_obstacle(const struct handover *handover, const struct live_process *process);

/* For the processes that ran before the recording. Returns whether any has got an agent. */
bool handover_begin(struct handover *handover);

/* Waits a moment for a command that is in its exec to map its program, which may be Python. */
void handover_greet(struct handover *handover, pid_t command);

/* Hands over those that were noticed, and serves the agents. With `is_thorough`, reads them all. */
void handover_drain(struct handover *handover, bool is_thorough);

/* The memory that the agent has touched in a process. */
int64_t handover_own_bytes(const struct handover *handover, pid_t pid);

/* Leaves those that still run as they were, and adds the gaps. */
void handover_stop(struct handover *handover);
