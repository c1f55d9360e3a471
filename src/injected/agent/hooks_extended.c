/*
 * The entry points that only jemalloc and tcmalloc have. Some programs test whether one exists and
 * then find ours, so each also works without its allocator.
 */
#include <string.h>

#include "injected/agent/heap.h"

#define JEMALLOC_ALIGNMENT_BITS 0x3f
#define JEMALLOC_ZERO 0x40
#define ABSENT ((void *)1)

EXPORT void *mallocx(size_t size, int flags);
EXPORT void *rallocx(void *old, size_t size, int flags);
EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags);
EXPORT void dallocx(void *block, int flags);
EXPORT void sdallocx(void *block, size_t size, int flags);
EXPORT void *tc_malloc(size_t size);
EXPORT void *tc_new(size_t size);
EXPORT void *tc_newarray(size_t size);
EXPORT void *tc_calloc(size_t count, size_t each);
EXPORT void *tc_realloc(void *old, size_t size);
EXPORT void *tc_memalign(size_t alignment, size_t size);
EXPORT int tc_posix_memalign(void **result, size_t alignment, size_t size);
EXPORT void tc_free(void *block);
EXPORT void tc_free_sized(void *block, size_t size);
EXPORT void tc_delete(void *block);
EXPORT void tc_deletearray(void *block);

static void *find(void **known, const char *name, uint64_t caller)
{
	if (unlikely(!*known))
		*known = next_find_optional(name) ?: next_find_for(name, caller) ?: ABSENT;
	return *known == ABSENT ? NULL : *known;
}

/* The real function of that name, or else `substitute`. */
#define REAL(name, substitute)                                                                   \
	({                                                                                       \
		static void *known;                                                              \
		(__typeof__(&name))(find(&known, #name, THIS_FRAME[1]) ?: (void *)(substitute)); \
	})

/* A block of an allocator that is not behind malloc() must not be shown to that one. */
#define ALLOCATE(function, size, call)                               \
	(range_holds(next_places()->allocator, (uint64_t)(function)) \
		 ? HEAP_ALLOCATE(size, BLOCK_IS_INITIALIZED, call)   \
		 : (call))

static void *plain_mallocx(size_t size, int flags)
{
	void *block = memalign((size_t)1 << (flags & JEMALLOC_ALIGNMENT_BITS), size);
	return block && flags & JEMALLOC_ZERO ? memset(block, 0, size) : block;
}

static size_t plain_xallocx(void *block, size_t size, size_t extra, int flags)
{
	return NEXT(malloc_usable_size)(block);
}

static inline void begin_resize(struct resize *resize, const void *function, void *old, size_t size,
				const uint64_t *frame)
{
	if (range_holds(next_places()->allocator, (uint64_t)function))
		heap_begin_resize(resize, old, size, frame);
}

void *mallocx(size_t size, int flags)
{
	__auto_type real = REAL(mallocx, plain_mallocx);
	return ALLOCATE(real, size, real(size, flags));
}

void *rallocx(void *old, size_t size, int flags)
{
	__auto_type real = REAL(rallocx, realloc);
	struct resize resize = { 0 };
	begin_resize(&resize, real, old, size, THIS_FRAME);
	void *block = real(old, size, flags);
	heap_end_resize(&resize, old, block, size, !block, THIS_FRAME, 0);
	return block;
}

size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
	__auto_type real = REAL(xallocx, plain_xallocx);
	struct resize resize = { 0 };
	begin_resize(&resize, real, block, size, THIS_FRAME);
	size_t reached = real(block, size, extra, flags);
	heap_end_resize(&resize, block, block, size, reached < size, THIS_FRAME, 0);
	return reached;
}

void *tc_malloc(size_t size)
{
	__auto_type real = REAL(tc_malloc, malloc);
	return ALLOCATE(real, size, real(size));
}

/* These may throw, so the block is recorded once it is there. */
void *tc_new(size_t size)
{
	__auto_type real = REAL(tc_new, malloc);
	void *block = real(size);
	return ALLOCATE(real, size, block);
}

void *tc_newarray(size_t size)
{
	__auto_type real = REAL(tc_newarray, malloc);
	void *block = real(size);
	return ALLOCATE(real, size, block);
}

void *tc_calloc(size_t count, size_t each)
{
	__auto_type real = REAL(tc_calloc, calloc);
	return ALLOCATE(real, count * each, real(count, each));
}

void *tc_realloc(void *old, size_t size)
{
	__auto_type real = REAL(tc_realloc, realloc);
	struct resize resize = { 0 };
	begin_resize(&resize, real, old, size, THIS_FRAME);
	void *block = real(old, size);
	heap_end_resize(&resize, old, block, size, !block && size, THIS_FRAME, 0);
	return block;
}

void *tc_memalign(size_t alignment, size_t size)
{
	__auto_type real = REAL(tc_memalign, memalign);
	return ALLOCATE(real, size, real(alignment, size));
}

int tc_posix_memalign(void **result, size_t alignment, size_t size)
{
	__auto_type real = REAL(tc_posix_memalign, posix_memalign);
	int failure;
	ALLOCATE(real, size, (failure = real(result, alignment, size), failure ? NULL : *result));
	return failure;
}

#define DEFINE_FREE(name, parameters, arguments) \
	void name parameters                     \
	{                                        \
		heap_forget(block);              \
		REAL(name, free) arguments;      \
	}

DEFINE_FREE(dallocx, (void *block, int flags), (block, flags))
DEFINE_FREE(sdallocx, (void *block, size_t size, int flags), (block, size, flags))
DEFINE_FREE(tc_free, (void *block), (block))
DEFINE_FREE(tc_free_sized, (void *block, size_t size), (block, size))
DEFINE_FREE(tc_delete, (void *block), (block))
DEFINE_FREE(tc_deletearray, (void *block), (block))
