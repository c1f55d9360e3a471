/*
 * Picks allocations as if each byte had the same small chance, and weighs them by the inverse of
 * theirs, so that every stack's estimate is unbiased whatever the sizes and their order.
 */
#pragma once

#include "injected/agent/ledger.h"

static inline bool sampling_skips(size_t size)
{
	size += !size;
	if (size >= local.bytes_to_skip)
		return false;
	local.bytes_to_skip -= size;
	return true;
}

void sampling_start(struct thread *thread);

/* A random number above 0 and below 1. */
double sampling_draw(struct thread *thread);

/* Draws the distance to the next sample, and how the count of this one is rounded. */
union agent_block sampling_pick(struct thread *thread, union agent_block block);

struct weight sampling_weigh(union agent_block block);
