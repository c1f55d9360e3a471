#include "injected/translator/memory.h"

#include <sys/mman.h>

#include "injected/shared/key_map.h"
#include "injected/shared/lock.h"
#include "injected/shared/own_memory.h"
#include "injected/translator/recorder.h"

#define ARENA_SIZE (UINT64_C(2) << 30)
#define SMALL_ARENA_SIZE (4 << 20)
#define RESERVE_SIZE (UINT64_C(128) << 20)
/* Where every sanitizer allows a program's memory. */
#define FAR_START UINT64_C(0x7e8000000000)
#define FAR_SIZE UINT64_C(0x010000000000)
#define FAR_ALIGNMENT (2 << 20)

uint64_t *arena;
static size_t arena_used = 1;
static uint64_t far_used;
static uint32_t lock;

void translation_lock(void)
{
	lock_take(&lock);
}

void translation_unlock(void)
{
	lock_release(&lock);
}

/* For threads that another has put under a filter which forbids mmap(). */
static void *take_from_reserve(size_t size)
{
	static size_t used;
	size_t end = __atomic_add_fetch(&used, page_end(size), __ATOMIC_RELAXED);
	return end <= RESERVE_SIZE ? (char *)arena + ARENA_SIZE + end - page_end(size) : NULL;
}

void *memory_map(size_t size)
{
	uint64_t used = __atomic_fetch_add(&far_used, (size + FAR_ALIGNMENT) & -FAR_ALIGNMENT,
					   __ATOMIC_RELAXED);
	void *memory = own_memory_map(FAR_START + used % FAR_SIZE, size);
	if (!memory && arena && !member_can_go_on())
		memory = take_from_reserve(size);
	if (!memory)
		recorder_give_up(
			"there is no address space left for the translator; raise ulimit -v", 0);
	return memory;
}

void memory_unmap(void *memory, size_t size)
{
	system_call(munmap, memory, size);
}

void *key_map_provide_memory(size_t size)
{
	return memory_map(size);
}

void memory_start(void)
{
	extern const char edata[], end[];
	own_memory_adopt(page_end((uint64_t)edata), page_end((uint64_t)end));
	arena = memory_map(ARENA_SIZE + RESERVE_SIZE);
	/* A large one is dense, and the dispatcher reads it all over. */
	system_call(madvise, (char *)arena + SMALL_ARENA_SIZE, ARENA_SIZE - SMALL_ARENA_SIZE,
		    MADV_HUGEPAGE);
}

void *arena_allocate(size_t size)
{
	void *memory = arena + arena_used;
	arena_used += (size + sizeof(*arena) - 1) / sizeof(*arena);
	if (arena_used > ARENA_SIZE / sizeof(*arena))
		recorder_give_up("the translator's tables are full", 0);
	return memory;
}

bool memory_is_readable(uint64_t address, size_t size)
{
	/* Where a filter forbids finding out, the program is taken at its word. */
	if (!system_may_call(futex, address, FUTEX_WAIT_PRIVATE, 1, &lock))
		return address >= PAGE_SIZE;
	return system_can_read(address & -8) &&
	       (page_start(address) == page_start(address + size - 1) ||
		system_can_read((address + size - 1) & -8));
}
