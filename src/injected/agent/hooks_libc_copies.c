#include "injected/agent/hooks_libc_copies.h"

#include "injected/agent/heap.h"
#include "injected/agent/mappings.h"

/* clang-format off */
#define FUNCTIONS(X, space) \
	X(malloc, space) X(free, space) X(calloc, space) X(realloc, space) X(memalign, space) \
	X(aligned_alloc, space) X(posix_memalign, space) X(valloc, space) X(pvalloc, space) \
	X(mmap, space) X(munmap, space) X(mremap, space)
#define NAMESPACES(X) \
	X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
/* clang-format on */

#define SHARED static __attribute__((noinline))

#define DECLARE(name, space) __typeof__(&name) name;
static union {
	struct {
		FUNCTIONS(DECLARE, )
	};
	void *functions[LIBC_COPY_FUNCTION_COUNT];
} real[MAX_NAMESPACES];

#define QUOTE(name, space) #name,
const char *const libc_copy_names[] = { FUNCTIONS(QUOTE, ) };

SHARED void *allocate(size_t size, void *(*function)(size_t))
{
	return HEAP_ALLOCATE(size, BLOCK_IS_GLIBCS, function(size));
}

SHARED void *allocate_zeros(size_t count, size_t each, void *(*function)(size_t, size_t))
{
	return HEAP_ALLOCATE(count * each, BLOCK_IS_GLIBCS | BLOCK_IS_INITIALIZED,
			     function(count, each));
}

SHARED void *allocate_aligned(size_t alignment, size_t size, void *(*function)(size_t, size_t))
{
	return HEAP_ALLOCATE(size, BLOCK_IS_GLIBCS, function(alignment, size));
}

SHARED int allocate_into(void **result, size_t alignment, size_t size,
			 int (*function)(void **, size_t, size_t))
{
	int failure;
	HEAP_ALLOCATE(size, BLOCK_IS_GLIBCS,
		      (failure = function(result, alignment, size), failure ? NULL : *result));
	return failure;
}

SHARED void *reallocate(void *old, size_t size, void *(*function)(void *, size_t))
{
	return HEAP_REALLOCATE(old, size, BLOCK_IS_GLIBCS, function);
}

SHARED void deallocate(void *block, void (*function)(void *))
{
	if (heap_may_know(block))
		heap_forget(block);
	function(block);
}

#define DEFINE_HOOKS(space)                                                                        \
	static void *malloc_##space(size_t size)                                                   \
	{                                                                                          \
		return allocate(size, real[space].malloc);                                         \
	}                                                                                          \
	static void free_##space(void *block)                                                      \
	{                                                                                          \
		deallocate(block, real[space].free);                                               \
	}                                                                                          \
	static void *calloc_##space(size_t count, size_t each)                                     \
	{                                                                                          \
		return allocate_zeros(count, each, real[space].calloc);                            \
	}                                                                                          \
	static void *realloc_##space(void *old, size_t size)                                       \
	{                                                                                          \
		return reallocate(old, size, real[space].realloc);                                 \
	}                                                                                          \
	static void *memalign_##space(size_t alignment, size_t size)                               \
	{                                                                                          \
		return allocate_aligned(alignment, size, real[space].memalign);                    \
	}                                                                                          \
	static void *aligned_alloc_##space(size_t alignment, size_t size)                          \
	{                                                                                          \
		return allocate_aligned(alignment, size, real[space].aligned_alloc);               \
	}                                                                                          \
	static int posix_memalign_##space(void **result, size_t alignment, size_t size)            \
	{                                                                                          \
		return allocate_into(result, alignment, size, real[space].posix_memalign);         \
	}                                                                                          \
	static void *valloc_##space(size_t size)                                                   \
	{                                                                                          \
		return allocate(size, real[space].valloc);                                         \
	}                                                                                          \
	static void *pvalloc_##space(size_t size)                                                  \
	{                                                                                          \
		return allocate(size, real[space].pvalloc);                                        \
	}                                                                                          \
	static void *mmap_##space(void *wanted, size_t size, int protection, int flags, int fd,    \
				  off_t offset)                                                    \
	{                                                                                          \
		return mapping_made(real[space].mmap(wanted, size, protection, flags, fd, offset), \
				    size, flags, THIS_FRAME);                                      \
	}                                                                                          \
	static int munmap_##space(void *start, size_t size)                                        \
	{                                                                                          \
		mapping_ending(start, size, THIS_FRAME);                                           \
		return real[space].munmap(start, size);                                            \
	}                                                                                          \
	static void *mremap_##space(void *old, size_t old_size, size_t size, int flags,            \
				    void *wanted)                                                  \
	{                                                                                          \
		return mapping_moved(real[space].mremap(old, old_size, size, flags, wanted), size, \
				     old, old_size, THIS_FRAME);                                   \
	}
NAMESPACES(DEFINE_HOOKS)

void *libc_copy_hook(size_t space, size_t index, void *function)
{
#define NAME_HOOK(name, space) name##_##space,
#define LIST_HOOKS(space) { FUNCTIONS(NAME_HOOK, space) },
	static void *const hooks[MAX_NAMESPACES][LIBC_COPY_FUNCTION_COUNT] = { NAMESPACES(
		LIST_HOOKS) };
	real[space].functions[index] = function;
	return hooks[space][index];
}
