// Each by_NAME() allocates 1,000 bytes three times through one entry point, and frees two blocks.
#include <cerrno>
#include <cstdint>
#include <malloc.h>
#include <new>

#include "heap.h"

constexpr size_t size = 1000;
constexpr std::align_val_t wide{ 256 };
static volatile size_t too_much = SIZE_MAX / 2;

extern "C" {
#ifdef JEMALLOC
void *mallocx(size_t, int);
void *rallocx(void *, size_t, int);
void dallocx(void *, int);
void sdallocx(void *, size_t, int);
#endif
#ifdef TCMALLOC
void *tc_malloc(size_t);
void *tc_calloc(size_t, size_t);
void *tc_new(size_t);
void tc_free(void *);
void tc_delete(void *);
#endif
}

static void (*cases[40])();
static size_t case_count;

#define CASE(name, alignment, allocate, release)                           \
	extern "C" FRAME void by_##name()                                  \
	{                                                                  \
		TIMES(3)                                                   \
		{                                                          \
			void *block = nullptr;                             \
			block = used(allocate);                            \
			CHECK(block && (uintptr_t)block % alignment == 0); \
			memset(block, 1, size);                            \
			if (repeat)                                        \
				release;                                   \
		}                                                          \
	}                                                                  \
	static auto listed_##name = cases[case_count++] = by_##name;

CASE(malloc, 16, malloc(size), free(block))
CASE(calloc, 16, calloc(10, size / 10), free(block))
CASE(realloc, 16, realloc(used(nullptr), size), free(realloc(block, 0)))
CASE(reallocarray, 16, reallocarray(nullptr, 10, size / 10), free(block))
CASE(memalign, 128, memalign(128, size), free(block))
CASE(aligned_alloc, 8, aligned_alloc(8, size), free(block))
CASE(posix_memalign, 512, posix_memalign(&block, 512, size) ? nullptr : block, free(block))
CASE(valloc, 4096, valloc(size), free(block))
#ifndef NO_PVALLOC
CASE(pvalloc, 4096, pvalloc(size), free(block))
#endif
CASE(new, 16, operator new(size), operator delete(block))
CASE(new_sized, 16, operator new(size), operator delete(block, size))
CASE(new_array, 16, operator new[](size), operator delete[](block))
CASE(new_array_sized, 16, operator new[](size), operator delete[](block, size))
CASE(new_nothrow, 16, operator new(size, std::nothrow), operator delete(block, std::nothrow))
CASE(new_array_nothrow,
     16, operator new[](size, std::nothrow), operator delete[](block, std::nothrow))
CASE(new_aligned, 256, operator new(size, wide), operator delete(block, wide))
CASE(new_aligned_sized, 256, operator new(size, wide), operator delete(block, size, wide))
CASE(new_array_aligned, 256, operator new[](size, wide), operator delete[](block, wide))
CASE(new_aligned_nothrow,
     256, operator new(size, wide, std::nothrow), operator delete(block, wide, std::nothrow))
CASE(new_array_aligned_nothrow,
     256, operator new[](size, wide, std::nothrow), operator delete[](block, size, wide))
#ifdef JEMALLOC
CASE(mallocx, 16, mallocx(size, 0), dallocx(block, 0))
CASE(mallocx_aligned, 64, mallocx(size, 6), sdallocx(block, size, 6))
#endif
#ifdef TCMALLOC
CASE(tc_malloc, 16, tc_malloc(size), tc_free(block))
CASE(tc_calloc, 16, tc_calloc(10, size / 10), free(block))
CASE(tc_new, 16, tc_new(size), tc_delete(block))
#endif

extern "C" FRAME void *before_failure()
{
	return used(malloc(size));
}

extern "C" FRAME void failures()
{
	void *block = before_failure();
	CHECK(!used(realloc(block, too_much)));
	CHECK(!used(reallocarray(block, too_much, 4)));
	errno = 0;
	CHECK(!used(malloc(too_much)) && errno == ENOMEM && !used(calloc(too_much, 4)));
	CHECK(posix_memalign(&block, 3, size) == EINVAL);
	free(used(nullptr));
}

extern "C" FRAME void throwing()
{
	static int handled;
	std::set_new_handler([] {
		handled++;
		std::set_new_handler(nullptr);
	});
	try {
		used(operator new(too_much));
	} catch (const std::bad_alloc &) {
		handled++;
	}
	CHECK(handled == 2 && !used(operator new(too_much, std::nothrow)));
}

extern "C" FRAME void empty()
{
	errno = EDOM;
	used(malloc(0));
	used(operator new(0));
	free(used(malloc(0)));
	CHECK(errno == EDOM);
}

extern "C" FRAME void grown(void *block)
{
	CHECK(!strcmp((char *)used(realloc(block, 5000)), "content"));
}

extern "C" FRAME void to_be_grown()
{
	grown(strcpy((char *)used(malloc(size)), "content"));
}

int main()
{
	throwing();
	failures();
	empty();
	to_be_grown();
	for (size_t i = 0; i < case_count; i++)
		cases[i]();
	printf("%zu\n", case_count);
}
