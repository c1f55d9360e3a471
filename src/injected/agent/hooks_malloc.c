/* The C library's allocation functions. */
#include "injected/agent/heap.h"

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);
void cfree(void *block);

/* Apart, so that an allocation that is skipped costs no frame. */
static __attribute__((noinline)) void *recorded_malloc(size_t size)
{
	return HEAP_RECORD(size, 0, next.malloc(size));
}

EXPORT void *malloc(size_t size)
{
	return sampling_skips(size) ? next.malloc(size) : recorded_malloc(size);
}

static __attribute__((noinline)) void recorded_free(void *block)
{
	heap_forget(block);
	next.free(block);
}

static __attribute__((noinline)) void loaders_free(void *block)
{
	heap_notice_loaders_free(block);
	recorded_free(block);
}

EXPORT void free(void *block)
{
	if (!heap_may_know(block))
		next.free(block);
	else if (unlikely(range_holds(places.loader, (uint64_t)__builtin_return_address(0))) &&
		 block)
		loaders_free(block);
	else
		recorded_free(block);
}

EXPORT void cfree(void *block)
{
	recorded_free(block);
}

EXPORT void free_sized(void *block, size_t size)
{
	recorded_free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	recorded_free(block);
}

EXPORT void *calloc(size_t count, size_t each)
{
	size_t size = count * each; /* if this overflows, there is no block */
	heap_notice_calloc(&size, each, THIS_FRAME[1]);
	return HEAP_ALLOCATE(size, BLOCK_IS_INITIALIZED, NEXT(calloc)(count, each));
}

static __attribute__((noinline)) void *resize(void *old, size_t size)
{
	return places.allocator_is_patched ? next.realloc(old, size)
					   : HEAP_REALLOCATE(old, size, 0, NEXT(realloc));
}

EXPORT void *realloc(void *old, size_t size)
{
	if (!heap_may_know(old) && sampling_skips(size))
		return NEXT(realloc)(old, size);
	return resize(old, size);
}

EXPORT void *reallocarray(void *old, size_t count, size_t each)
{
	size_t size;
	return resize(old, __builtin_mul_overflow(count, each, &size) ? SIZE_MAX : size);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return HEAP_ALLOCATE(size, 0, NEXT(memalign)(alignment, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return HEAP_ALLOCATE(size, 0, NEXT(aligned_alloc)(alignment, size));
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
	int failure;
	HEAP_ALLOCATE(size, 0,
		      (failure = NEXT(posix_memalign)(result, alignment, size),
		       failure ? NULL : *result));
	return failure;
}

EXPORT void *valloc(size_t size)
{
	return HEAP_ALLOCATE(size, 0, NEXT(valloc)(size));
}

EXPORT void *pvalloc(size_t size)
{
	return HEAP_ALLOCATE(size, 0, NEXT(pvalloc)(size));
}
