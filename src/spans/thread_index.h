/*
 * Finds the row that a thread had at some moment. Spans are read after their threads may have
 * ended, and under the timer capture before they are known, so the live tasks cannot tell.
 */
#pragma once

#include "recording/recording.h"

struct thread_index {
	struct recording *recording;
	GHashTable *latest; /* the last row of each tid */
	GArray *earlier;    /* for each row, the one before with its tid */
	GHashTable *outer_tids;
	int64_t next_search;
};

void thread_index_init(struct thread_index *index, struct recording *recording);
void thread_index_deinit(struct thread_index *index);

/* `pid` is 0 if it is not known, and `time` is monotonic. Returns 0 if there is no row. */
uint32_t thread_index_find(struct thread_index *index, uint32_t pid, uint32_t tid, int64_t time);

/* The same, but adds a row for a thread that no sample has shown. */
uint32_t thread_index_get(struct thread_index *index, uint32_t pid, uint32_t tid, int64_t time);

/* Our id for a thread that knows itself as `tid`, which differs in another pid namespace. */
uint32_t thread_index_translate(struct thread_index *index, uint32_t pid, uint32_t tid);

/* When the thread of a row ended, as monotonic time; 0 if it runs. */
int64_t thread_index_end_of(const struct thread_index *index, uint32_t row);
