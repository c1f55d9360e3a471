/*
 * The descriptor ends at the thread pointer, and the variables lie above it. Its size differs
 * between versions of the C libraries, so the id is known by its neighbours.
 */
#include "injected/agent/thread_layout.h"

#include "injected/shared/system.h"

#define MAX_DESCRIPTOR_SIZE 2560
#define CONTROL_BLOCK_SIZE 16
/* musl's starts with its own address. */
#define MUSL_ID_OFFSET 32
#define MUSL_MAX_SIZE 256
/* In glibc's, the head of the list of robust mutexes follows, with this distance for the kernel. */
#define GLIBC_DISTANCE_OFFSET 24
#define GLIBC_DISTANCE (-32)

static uint64_t word_at(uint64_t address)
{
	return *(const uint64_t *)address;
}

uint64_t thread_find_id(uint64_t thread_pointer, int tid)
{
	uint64_t end = thread_pointer & -sizeof(uint64_t);
	for (uint64_t at = end - sizeof(uint64_t); end - at < MAX_DESCRIPTOR_SIZE;
	     at -= sizeof(uint64_t)) {
		bool is_new_page = page_start(at) != page_start(at + sizeof(uint64_t));
		if ((is_new_page || at + sizeof(uint64_t) == end) && !system_can_read(at))
			break;
		if (end - at > MUSL_ID_OFFSET && end - at <= MUSL_MAX_SIZE && word_at(at) == at &&
		    *(const int *)(at + MUSL_ID_OFFSET) == tid)
			return at + MUSL_ID_OFFSET;
		if (end - at > MUSL_MAX_SIZE && *(const int *)at == tid &&
		    (int64_t)word_at(at + GLIBC_DISTANCE_OFFSET) == GLIBC_DISTANCE)
			return at;
	}
	return 0;
}

struct address_range thread_first_variables(uint64_t thread_pointer, size_t size)
{
	uint64_t start = thread_pointer + CONTROL_BLOCK_SIZE;
	return (struct address_range){ .start = start, .end = start + size };
}
