/*
 * A process at the moment of a search for leaks: its memory and blocks, and the lists to which the
 * modules that know images, threads and allocators add what they find.
 */
#pragma once

#include "heap/live_blocks.h"

struct search_mapping {
	struct target_range range; /* comes first */
	const char *name;	   /* of its file, without the folder */
	int protection;
	bool is_shared;
	bool is_anonymous;
	bool is_at_file_start;
	bool is_written; /* it has pages that no file holds */
	bool is_agents;	 /* one of its tables or stacks */
};

struct search_space {
	struct target_memory memory;
	GArray *mappings; /* of struct search_mapping, in order */
	GStringChunk *names;
	GArray *blocks; /* of struct live_block, in order */

	/* Of struct target_range. A root counts without the holes and the blocks in it. */
	GArray *roots;
	GArray *holes;
	GArray *dead_stacks; /* holes too, until a saved context shows that they are in use */
	GArray *storages;    /* the thread-local variables of each thread */
	GArray *words;	     /* of uint64_t: roots that are not in memory */
};

/* Fails if the memory of thread `tid` cannot be read. Needs a deinit either way. */
bool search_space_init(struct search_space *space, pid_t tid);
void search_space_deinit(struct search_space *space);

/* An empty one if there is none. */
const struct search_mapping *search_space_mapping(const struct search_space *space,
						  uint64_t address);

/* NULL if no mapping has that name. */
const struct search_mapping *search_space_named(const struct search_space *space, const char *name);

/* The aligned word at `address`; 0 if it cannot be read. */
uint64_t search_space_word(struct search_space *space, uint64_t address);

/* An empty block takes one byte here, so that a pointer can lie in it. */
static inline uint64_t search_space_end_of(const struct live_block *block)
{
	return block->start + MAX(block->size, 1);
}

/* The first block that ends after `address`, or NULL. */
struct live_block *search_space_block_from(const struct search_space *space, uint64_t address);

/* The block around `address`, or NULL. */
struct live_block *search_space_block(const struct search_space *space, uint64_t address);

typedef void search_word_visitor(void *context, uint64_t address, uint64_t word);

/* Visits the aligned words of `range` that are not 0. `visit` may read other memory. */
void search_space_visit(struct search_space *space, struct target_range range,
			search_word_visitor *visit, void *context);
