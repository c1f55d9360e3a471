/*
 * The kernel's type information and libc's debug file are tens of megabytes that are needed once.
 * In fresh small pages, a fifth of a short recording's cost would be page faults.
 */
#include "cli/own_memory.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_SIZE (2 << 20)
#define WARM_SIZE (24 << 20)
/* Blocks below this size come from the heap, which keeps this much when they are freed. */
#define REUSED_SIZE (32 << 20)

void own_memory_prepare(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, REUSED_SIZE);
	mallopt(M_TRIM_THRESHOLD, REUSED_SIZE);
	void *warm = aligned_alloc(HUGE_PAGE_SIZE, WARM_SIZE);
	if (warm)
		madvise(warm, WARM_SIZE, MADV_HUGEPAGE);
	free(warm);
}
