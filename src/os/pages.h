/* Gives back memory that will not be read again, but cannot be freed yet. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* The whole pages among these bytes of the heap take no room afterwards, and read as zeros. */
static inline void pages_discard(void *start, size_t size)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	size_t skipped = -(uintptr_t)start % page;
	if (size >= skipped + page)
		madvise((char *)start + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}
