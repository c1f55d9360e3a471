/* The C library's functions that map memory. */
#include <stdarg.h>

#include "injected/agent/mappings.h"
#include "injected/agent/stack_tags.h"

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
	struct stack_tag tag;
	stack_tag_begin_move(&tag, size);
	void *start = mapping_moved(NEXT(mremap)(old, old_size, size, flags, wanted), size, old,
				    old_size, THIS_FRAME);
	stack_tag_end(&tag);
	return start;
}

EXPORT void *sbrk(intptr_t change)
{
	char *old_end = NEXT(sbrk)(change);
	if (old_end != MAP_FAILED)
		mapping_break_moved(old_end, old_end + change, THIS_FRAME);
	return old_end;
}

/* It also reports success for an address below the heap, which changes nothing. */
EXPORT int brk(void *end)
{
	void *old_end = NEXT(sbrk)(0);
	int failure = NEXT(brk)(end);
	if (!failure && old_end != MAP_FAILED)
		mapping_break_moved(old_end, NEXT(sbrk)(0), THIS_FRAME);
	return failure;
}
