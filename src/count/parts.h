/*
 * A count that is handed over piece by piece as the program runs, instead of being kept in a file.
 * A process waits for each of its parts, also for the last one before it ends.
 */
#pragma once

#include "count/process.h"
#include "link/link.h"

/* While it is handed over, the recording's profile has its costs, with names, and no others. */
struct count_part {
	const struct counted_process *process;
	unsigned number; /* from 1 in each process; threads that are dumped together share one */
	unsigned thread; /* from 1, or 0 for all; a new thread takes the number of an ended one */
	const char *trigger; /* NULL for the last part */
};

struct parts_taker {
	void *context;
	bool separates_threads; /* a thread then dumps and zeroes only its own counts */
	/* `index` is 0 for the path given to exec, and then that of each argument. */
	enum exec_verdict (*judge_exec)(void *context, uint64_t index, const char *word);
	void (*begin)(void *context, const struct counted_process *process);
	void (*take)(void *context, const struct count_part *part);
	/* A program that exec has replaced has no last part. */
	void (*end)(void *context, const struct counted_process *process);
};

/* `tid` is the thread that asks, or 0 for all. */
void parts_dump(const struct parts_taker *taker, struct counted_process *process, uint32_t tid,
		const char *trigger);

/* Answers a request to mark or to zero. */
void parts_answer(const struct parts_taker *taker, struct counted_process *process,
		  const struct link_message *message);
