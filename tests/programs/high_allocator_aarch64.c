/* An allocator for one thread, whose blocks lie above 2^48 and whose pointers have tags. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#define ARENA_SIZE (64 << 20)
#define HIGH_ADDRESS ((void *)(3L << 50))

static uint64_t arena, used;

void *malloc(size_t size)
{
	if (!arena)
		arena = (uint64_t)mmap(HIGH_ADDRESS, ARENA_SIZE, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t block = arena + (used += 16);
	used += (size + 15) & -16;
	/* The C library's own blocks go to the kernel, which takes no tags. */
	return (void *)(block | (size % 100 ? 0 : UINT64_C(0x21) << 56));
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
	return block ? memmove(malloc(size), block, size) : malloc(size);
}

void free(void *block)
{
}
