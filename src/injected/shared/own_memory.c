#include "injected/shared/own_memory.h"

#include <sys/mman.h>

#include "injected/shared/system.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

static bool may_be_locked;

void own_memory_expect_locking(void)
{
	may_be_locked = true;
}

/* What is said of a first page holds for all that it grows to. */
static void *set_apart(long address, size_t size)
{
	if (address < 0)
		return NULL;
	if (may_be_locked)
		system_call(munlock, address, size);
	system_call(madvise, address, size, MADV_DONTDUMP);
	system_call(madvise, address, size, MADV_NOHUGEPAGE);
	return (void *)address;
}

void own_memory_adopt(uint64_t start, uint64_t end)
{
	set_apart((long)start, end - start);
}

static long map_zeros(uint64_t hint, size_t size)
{
	/* OpenSSH's filter allows only the plainest flags. */
	int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	if (system_may_call(mmap, hint, size, READ_WRITE, flags | MAP_NORESERVE, -1))
		flags |= MAP_NORESERVE;
	return system_call(mmap, hint, size, READ_WRITE, flags, -1);
}

void *own_memory_map(uint64_t hint, size_t size)
{
	if (!may_be_locked)
		return set_apart(map_zeros(hint, size), size);
	return own_memory_grow(set_apart(map_zeros(hint, PAGE_SIZE), PAGE_SIZE), size, 0);
}

void *own_memory_map_page(int fd, uint64_t offset)
{
	return set_apart(system_call(mmap, 0, PAGE_SIZE, READ_WRITE, MAP_SHARED, fd, offset),
			 PAGE_SIZE);
}

void *own_memory_grow(void *page, size_t size, uint64_t address)
{
	if (!page)
		return NULL;
	long grown = system_call(mremap, page, PAGE_SIZE, size,
				 MREMAP_MAYMOVE | (address ? MREMAP_FIXED : 0), address);
	if (grown >= 0)
		return (void *)grown;
	system_call(munmap, page, PAGE_SIZE);
	return NULL;
}

/*
 * With an old size of 0, mremap() maps a shared file once more, as far on as we like. Only the last
 * page of that is kept. Under a limit on the address space it takes several shorter steps.
 */
void *own_memory_reach(void *page, uint64_t distance)
{
	char *reached = NULL;
	for (uint64_t step = distance; distance && step;) {
		step = step < distance ? step : distance;
		long span =
			system_call(mremap, reached ?: page, 0, step + PAGE_SIZE, MREMAP_MAYMOVE);
		if (span < 0) {
			step = span == -ENOMEM ? page_start(step / 2) : 0;
			continue;
		}
		system_call(munmap, span, step);
		if (reached)
			system_call(munmap, reached, PAGE_SIZE);
		reached = (char *)span + step;
		distance -= step;
	}
	if (reached && distance)
		system_call(munmap, reached, PAGE_SIZE);
	return distance ? NULL : reached;
}
