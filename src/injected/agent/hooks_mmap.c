/* The C library's functions that map memory. */
#include <stdarg.h>

#include "injected/agent/mappings.h"

EXPORT void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
	return mapping_made(NEXT(mmap)(wanted, size, protection, flags, fd, offset), size, flags,
			    THIS_FRAME);
}

__asm__(".globl mmap64\n.set mmap64, mmap");

EXPORT int munmap(void *start, size_t size)
{
	mapping_ending(start, size, THIS_FRAME);
	return NEXT(munmap)(start, size);
}

EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	void *wanted = va_arg(rest, void *);
	va_end(rest);
	return mapping_moved(NEXT(mremap)(old, old_size, size, flags, wanted), size, old, old_size,
			     THIS_FRAME);
}
