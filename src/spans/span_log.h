/*
 * Reads a log that tally.h writes, which that header describes. It lies in a shared file or in the
 * memory of a process. Either is reached through a descriptor, and nothing in it is trusted.
 */
#pragma once

#define TALLY_LAYOUT_ONLY_
#include <tally.h>

#include "spans/span_batch.h"
#include "spans/tick_clock.h"

/* What all logs of a recording deliver to. */
struct span_log_host {
	struct span_batch *batch;
	struct tick_clock clock;
	GHashTable *joined; /* a set of the pids that write to the shared log */
};

struct span_log {
	struct span_log_host *host;
	int fd; /* not ours to close */
	uint64_t base;
	uint32_t ring_size;
	/* These three are 0 for the shared log. */
	uint32_t pid;
	uint32_t process;   /* its row */
	int64_t started_at; /* whatever is older was inherited from a parent */

	bool was_used;
	uint64_t dropped_before;
	uint64_t unplaced_before;
	uint64_t stalled_position; /* of a record that is not whole yet */
	int64_t stalled_at;
	int64_t swept_at;
};

/* Creates the shared log. Fails with errno. The caller closes `log->fd`. */
bool span_log_create(struct span_log *log, struct span_log_host *host);

/* Spares the writers the cost of fresh pages, for some milliseconds of ours. */
void span_log_warm(const struct span_log *log);

/* Takes an existing log. Unless it `is_continuous`, what is in it is stale and is thrown away. */
void span_log_adopt(struct span_log *log, bool is_continuous);

/* The pid of the recorder that still reads it, or 0. Ours counts even if we have concluded. */
pid_t span_log_reader_of(int fd, uint64_t base);

/* Takes what is finished, and now and then the open spans of threads that have ended. */
void span_log_drain(struct span_log *log);

/* Takes all the rest, with the open spans as unfinished, and tells the writers to stop. */
void span_log_conclude(struct span_log *log);

/* The kernel's copies have no order of their own, so each read acquires and each write releases. */
bool span_log_read(int fd, uint64_t address, void *bytes, size_t size);
bool span_log_write_word(const struct span_log *log, uint64_t address, uint64_t value);
