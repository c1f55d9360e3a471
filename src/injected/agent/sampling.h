/*
 * Picks allocations as if each byte had the same small chance, and weighs them by the inverse of
 * theirs, so that every stack's estimate is unbiased whatever the sizes and their order.
 */
#pragma once

#include "injected/agent/ledger.h"

static inline bool sampling_skips_by(uint64_t *bytes_to_skip, size_t size)
{
	size += !size;
	if (size >= *bytes_to_skip)
		return false;
	*bytes_to_skip -= size;
	return true;
}

/* For the exported hooks. Others count apart, since a call may come to them through one of these.
 */
static inline bool sampling_skips(size_t size)
{
	return sampling_skips_by(&local.bytes_to_skip, size);
}

static inline void sampling_skip_all(void)
{
	local.bytes_to_skip = local.direct_bytes_to_skip = UINT64_MAX;
}

/* It changes with each allocation that is skipped. */
static inline uint64_t sampling_progress(void)
{
	return local.bytes_to_skip + local.direct_bytes_to_skip;
}

void sampling_start(struct thread *thread);

/* A random number above 0 and below 1. */
double sampling_draw(struct thread *thread);

/* Draws the distance to the next sample, and how the count of this one is rounded. */
union agent_block sampling_pick(struct thread *thread, union agent_block block,
				uint64_t *bytes_to_skip);

struct weight sampling_weigh(union agent_block block);
