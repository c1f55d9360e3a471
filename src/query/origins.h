/*
 * Where a cost comes from, as a person would tell it: the innermost few frames of a stack, without
 * the standard library and the wrappers that lie between the program's own code and the allocator
 * or the wait.
 */
#pragma once

#include "profile/profile.h"

#define ORIGIN_MAX_DEPTH 3

/* Text is the profile's. `file` is empty and `line` 0 without debug information. */
struct origin_frame {
	const char *name;
	const char *image;
	const char *file;
	uint32_t line;
	uint32_t is_nameless;
};

struct origin {
	struct origin_frame frames[ORIGIN_MAX_DEPTH]; /* innermost first */
	size_t depth;
	const char *via; /* the skipped function that frames[0] calls; empty if none or several */
	int64_t cost;
};

enum origin_purpose {
	ORIGINS_OF_MEMORY,
	ORIGINS_OF_WAITS, /* and of the wake-ups that end them */
	ORIGINS_OF_TIME,  /* which has no wrappers, and is spread too thinly for lines */
};

struct origins;
struct origins *origins_new(const struct profile *profile, enum origin_purpose purpose);
void origins_free(struct origins *origins);
AUTO_DEFINE(origins)

/* Whether it is native code that does more than wait or allocate, as far as its name tells. */
bool origins_is_plain(const struct origins *origins, uint32_t function);

/* The skipped function that the innermost frame of a stack's origin calls, or else that frame's. */
const char *origins_way(const struct origins *origins, uint32_t stack);

struct stack_cost {
	uint32_t stack;
	int64_t cost;
};

/* Of struct stack_cost, from the cost of each stack by its id. */
GArray *stack_costs_list(const int64_t *costs, size_t stack_count);

/* Up to `count` of struct origin, costliest first, from a list of struct stack_cost. They are
 * disjoint. */
GArray *origins_top(const struct origins *origins, const GArray *costs, size_t count);
