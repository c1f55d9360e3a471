/*
 * A process that is being counted. Its translator always counts. Starting, stopping and zeroing
 * happen here, by adding and subtracting what its threads' counters read at those moments.
 */
#pragma once

#include "count/costs.h"

struct counted_thread {
	uint64_t number;
	uint32_t row;
	int area;    /* -1 once it has ended */
	GArray *sum; /* with the present readings while counting is on, what the profile has yet to
			get */
};

struct counted_process {
	struct recording *recording;
	struct costs *costs;
	struct known_book *book;
	pid_t pid;
	uint32_t row;
	int pidfd;
	bool is_counting;
	GArray *threads;
	size_t held_readings; /* of the threads that have ended */
	int64_t stored_total;
};

/* Takes a reference to the book. `parent` is a row, or 0. */
struct counted_process *counted_process_new(struct costs *costs, struct known_book *book, pid_t pid,
					    uint32_t parent, bool is_counting);
void counted_process_free(struct counted_process *process);

/* Returns a descriptor of its area for the translator, or -1. */
int counted_process_add_thread(struct counted_process *process, uint64_t number, uint32_t tid);

/* Returns whether it has such a thread. `name` may be empty. */
bool counted_process_end_thread(struct counted_process *process, uint64_t number, const char *name);

void counted_process_set_counting(struct counted_process *process, bool is_counting);
void counted_process_zero(struct counted_process *process);

/* Moves the counts so far into the profile. */
void counted_process_store(struct counted_process *process);

/* Instructions so far: of one thread that are not yet stored, and of the process in all. */
int64_t counted_thread_total(const struct counted_process *process,
			     const struct counted_thread *thread);
int64_t counted_process_total(const struct counted_process *process);
