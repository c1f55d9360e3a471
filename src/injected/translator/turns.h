/*
 * Runs a process's threads one at a time, in an order that depends only on what they do. A turn
 * ends after a fixed number of traces, or at a system call that may wait. The call itself is the
 * kernel's: before anyone runs on, each thread that is away in one has returned or fallen asleep.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define TRACES_PER_TURN 50000

struct turn {
	struct turn *next; /* among those that are ready, or those that are away */
	uint32_t tid;
	uint32_t is_given; /* a futex */
	uint64_t futex;	   /* that it waits for, or 0 in any other call */
	bool takes_part;
	bool has_returned;
	bool is_asleep; /* and nothing has happened since that could wake it */
};

/* For a process's only thread. */
void turns_start(struct turn *turn);

/* A new thread is added by its parent, and waits for its first turn before it does anything. */
void turns_add(struct turn *child, uint32_t tid);
void turns_wait(struct turn *turn);

/* Lets the others that are ready run first. */
void turns_pass(struct turn *turn);

/* Around each system call of the program. The second is needed if the first returns true. */
bool turns_enter_call(struct turn *turn, long number, const long arguments[6]);
void turns_leave_call(struct turn *turn);

/* Just before the thread exits. */
void turns_end(struct turn *turn);
