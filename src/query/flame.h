/*
 * The frames of a flame graph. A frame's weight is the sum of the self costs in and above it, of
 * one sign only, so that weights add up for every metric: for levels that fell, and for maxima too.
 */
#pragma once

#include "query/rows.h"

struct flame_frame {
	uint32_t parent;
	uint32_t group;
	/* not in the key */
	uint32_t first_child; /* the heaviest; its siblings follow in order */
	uint32_t next_sibling;
	double weight;
	int64_t largest; /* of those self costs */
};

/* Frame 0 is below the roots and has the whole weight. A parent's id is below its children's. */
struct flame {
	struct table frames;
};

/*
 * From all rows of a tree, with the costs that have `sign`, 1 or -1. With `roots`, which is by
 * group, it has only the outermost calls of those groups and what they call.
 */
struct flame *flame_new(const struct rows *tree, int sign, const bool *roots);
void flame_free(struct flame *flame);
AUTO_DEFINE(flame)

static inline struct flame_frame *flame_frame(const struct flame *flame, uint32_t id)
{
	return table_row(&flame->frames, id);
}
