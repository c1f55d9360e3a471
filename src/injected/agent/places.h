/* Where the code lies that the agent treats apart. A range is empty if there is no such code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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
	bool allocator_is_libc;
};

extern struct places places;
