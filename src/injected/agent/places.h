/* Where the code lies that the agent treats apart. A range is empty if there is no such code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef AGENT_IS_FREESTANDING
#define AGENT_IS_PRELOADED 0
#else
#define AGENT_IS_PRELOADED 1
#endif

struct address_range {
	uint64_t start;
	uint64_t end;
};

static inline bool range_holds(struct address_range range, uint64_t address)
{
	return address - range.start < range.end - range.start;
}

struct places {
	struct address_range agent;
	struct address_range allocator;	      /* the library behind the preloaded malloc() */
	struct address_range other_allocator; /* has some of its functions, and is not libc */
	struct address_range libc;
	struct address_range loader;
	uint64_t first_stack; /* where the program began */
	/* See link/patch/borrowed_epilogue.h. 0 if there is none, or no need. */
	uint64_t borrowed_epilogue;
	bool has_older_blocks;	/* the process ran before we came */
	bool allocator_is_libc; /* or we are freestanding: glibc's blocks have a table of their own
				 */
	bool allocator_is_patched; /* so the preloaded hooks leave its calls to the patches */
};

extern struct places places;
