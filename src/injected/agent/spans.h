/* Lists of large blocks and of mappings, for the recorder to look at their pages. They need the
 * lock. */
#pragma once

#include <stdbool.h>

#include "injected/agent/layout.h"

/* Fails if the list is full. The span must not be empty, and displaces what it overlaps. */
bool spans_add(struct agent_spans *list, struct agent_span span);

/*
 * Takes the highest overlap with the addresses from `start` to `end` out of the list, and returns
 * whether there was one. Sets `*pieces_left` to how many spans remain of the one that it was in.
 */
bool spans_cut(struct agent_spans *list, uint64_t start, uint64_t end, struct agent_span *cut,
	       int *pieces_left);
