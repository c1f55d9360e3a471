/*
 * Where memory comes from, as a person would tell it: the innermost few frames of a stack, without
 * the standard library and the wrappers that lie between the program's own code and the allocator.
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

struct origins;
struct origins *origins_new(const struct profile *profile);
void origins_free(struct origins *origins);
AUTO_DEFINE(origins)

/* Up to `count` of struct origin, costliest first, from the cost of each stack. They are disjoint.
 */
GArray *origins_top(const struct origins *origins, const int64_t *stack_costs, size_t count);
