#include "injected/translator/memory.h"

#include <sys/mman.h>

#include "injected/shared/key_map.h"
#include "injected/shared/lock.h"
#include "injected/translator/recorder.h"

#define ARENA_SIZE (UINT64_C(2) << 30)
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

static char *map_at(uint64_t place, size_t size, int flags, int fd)
{
	long address = system_call(
		mmap, place, size, PROT_READ | PROT_WRITE,
		flags | MAP_NORESERVE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), fd);
	if (address < 0)
		recorder_give_up(
			"there is no address space left for the translator; raise ulimit -v", 0);
	system_call(madvise, address, size, MADV_DONTDUMP);
	system_call(madvise, address, size, MADV_NOHUGEPAGE);
	return (char *)address;
}

void *memory_map(size_t size, int fd)
{
	uint64_t used = __atomic_fetch_add(&far_used, (size + FAR_ALIGNMENT) & -FAR_ALIGNMENT,
					   __ATOMIC_RELAXED);
	return map_at(FAR_START + used % FAR_SIZE, size, 0, fd);
}

void *memory_map_above(size_t room, size_t size, int fd)
{
	return room ? map_at((uint64_t)memory_map(room + size, -1) + room, size, MAP_FIXED, fd)
		    : memory_map(size, fd);
}

void memory_unmap(void *memory, size_t size)
{
	system_call(munmap, memory, size);
}

void *key_map_provide_memory(size_t size)
{
	return memory_map(size, -1);
}

void memory_start(void)
{
	arena = memory_map(ARENA_SIZE, -1);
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
	return system_can_read(address & -8) && system_can_read((address + size - 1) & -8);
}
