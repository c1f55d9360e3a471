/* A library for heap_apart.c to open. With -DDEPENDENCY, the library that that one needs. */
#include <malloc.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "heap.h"

#ifdef DEPENDENCY
FRAME void *in_dependency(size_t size)
{
	return used(malloc(size));
}
#else
void *in_dependency(size_t size);

static void *volatile kept[16];

static FRAME __attribute__((constructor)) void in_constructor(void)
{
	kept[0] = malloc(1);
}

FRAME void keep_each_kind(void)
{
	kept[1] = calloc(2, 5);
	kept[2] = realloc(malloc(7), 100);
	kept[3] = memalign(64, 1000);
	kept[4] = aligned_alloc(16, 10000);
	CHECK(!posix_memalign((void **)&kept[5], 32, 100000));
	kept[6] = valloc(1000000);
	kept[7] = in_dependency(20);
	free(used(malloc(333)));
}

FRAME void keep_through_libc(void)
{
	kept[8] = strdup("five");
	used(NULL);
}

FRAME void keep_in_mapping(void)
{
	void **page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*page = malloc(40);
}

FRAME void lose(void)
{
	TIMES(100)
	used(malloc(500));
}

FRAME void *give(size_t size)
{
	return used(malloc(size));
}

FRAME void take(void *block)
{
	free(block);
}

/* Whether its malloc() is that of the C library that it sees. */
bool allocates_from_libc(void)
{
	size_t before = mallinfo2().uordblks;
	void *block = used(malloc(50000));
	bool has_grown = mallinfo2().uordblks >= before + 50000;
	free(block);
	return has_grown;
}
#endif
