/* Advice to the kernel on large blocks of the heap. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGES_HUGE_BYTES ((size_t)2 << 20)

/* The whole pages among these bytes of the heap take no room afterwards, and read as zeros. */
static inline void pages_discard(void *start, size_t size)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	size_t skipped = -(uintptr_t)start % page;
	if (size >= skipped + page)
		madvise((char *)start + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

/*
 * Asks for huge pages, which save faults and misses in the TLB. The advice covers all of a block's
 * own mapping, since realloc() could not move one that is split.
 */
static inline void pages_use_huge(void *start, size_t size)
{
	size_t before = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
	if (size >= 2 * PAGES_HUGE_BYTES)
		madvise((char *)start - before, before + size, MADV_HUGEPAGE);
}
