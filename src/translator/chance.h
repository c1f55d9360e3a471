/*
 * Random numbers and the time-stamp counter of a reproducible run. Each thread has its own stream,
 * so the order in which threads run does not matter, and no two children get the same numbers.
 */
#pragma once

#include <stdint.h>

struct thread_state;

struct chance {
	uint64_t lineage; /* from its place among its ancestors' children; lasts through exec */
	uint64_t draws;
	uint64_t children;
	uint64_t first_stamp;
};

/* For a thread or a process that is about to be started. */
struct chance chance_for_child(struct thread_state *parent);

uint64_t chance_draw(struct thread_state *thread);

/* It goes up by one with each of the thread's instructions. */
uint64_t chance_stamp(struct thread_state *thread);

/* After a system call: replaces the random bytes that it has brought. */
void chance_replace_bytes(struct thread_state *thread, long number, const long arguments[6],
			  long result);
