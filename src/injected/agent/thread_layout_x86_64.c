/* The descriptor starts at the thread pointer, and the variables lie below it. */
#include "injected/agent/thread_layout.h"

#include "injected/shared/system.h"

/* Where the versions of the C libraries keep a thread's id, and clear it as the thread ends. */
#define GLIBC_ID_START 704
#define GLIBC_ID_END 1024
#define MUSL_ID_START 48
#define MUSL_ID_END 64

static uint64_t find_word(uint64_t start, uint64_t end, int value)
{
	for (; start < end; start += sizeof(int)) {
		if (*(const int *)start == value)
			return start;
	}
	return 0;
}

uint64_t thread_find_id(uint64_t descriptor, int tid)
{
	if (!descriptor)
		return 0;
	bool is_long = AGENT_IS_PRELOADED || system_can_read(descriptor + GLIBC_ID_END - 1);
	uint64_t id = find_word(descriptor + MUSL_ID_START, descriptor + MUSL_ID_END, tid);
	return id || !is_long
		       ? id
		       : find_word(descriptor + GLIBC_ID_START, descriptor + GLIBC_ID_END, tid);
}

struct address_range thread_first_variables(uint64_t thread_pointer, size_t size)
{
	return (struct address_range){ .start = thread_pointer - size, .end = thread_pointer };
}
