/*
 * Holds the threads' sums of accesses by cache line, and finds those that contend.
 *
 * Two sums of different threads conflict if one writes, neither is ordered before the other, and
 * they are not in two blocks that had the same place in turn. An access contends if it can be
 * paired with a conflicting one, each of which serves once. So the figure is how often the line
 * would change hands at worst, and has nothing to do with how often it did.
 */
#pragma once

#include <glib.h>

#include "injected/translator/sharing_layout.h"

/* With their index and their clocks, the sums take no more than this. */
#define SHARED_LINES_MAX_BYTES (UINT64_C(512) << 20)
/* Less than this is the cost of starting threads and of handing data over. */
#define SHARING_MIN_ACCESSES 256

enum sharing_kind {
	SHARING_FALSE,
	SHARING_TRUE,
};

/* The contended accesses of one instruction in one thread to one line. */
struct contended_sum {
	uint64_t line;
	uint64_t bytes; /* a bit for each */
	int64_t count;
	const struct block_description *block; /* or NULL */
	uint32_t site;
	uint32_t thread; /* its row */
};

/* Towards SHARING_MIN_ACCESSES. One use of a lock makes about 16 accesses. */
static inline double contended_sum_weight(const struct contended_sum *sum)
{
	return (double)sum->count / (sum->site & SHARING_SITE_IS_QUIET ? 16 : 1);
}

/* Gets those of one line and one kind. */
typedef void contention_taker(void *context, enum sharing_kind kind,
			      const struct contended_sum *sums, size_t count);

struct shared_lines;
struct shared_lines *shared_lines_new(void);
void shared_lines_free(struct shared_lines *lines);

/* Returns its number, from 1. Those of one lane come in order, and `lane` is a valid one. */
uint32_t shared_lines_add_segment(struct shared_lines *lines, uint32_t thread, uint32_t lane,
				  const uint64_t *clock, uint32_t lane_count);

void shared_lines_add_block(struct shared_lines *lines, const struct block_description *block);

/* The same block has been allocated so many more times. */
void shared_lines_add_reuses(struct shared_lines *lines, uint64_t block, uint64_t count);

void shared_lines_add_sum(struct shared_lines *lines, uint32_t segment,
			  const struct access_sum *sum, uint64_t block);

bool shared_lines_is_full(const struct shared_lines *lines);

/* Drops the sums and the segments. */
void shared_lines_clear(struct shared_lines *lines);

/* Returns false if it had to leave a line unfinished. */
bool shared_lines_compare(struct shared_lines *lines, contention_taker *take, void *context);
