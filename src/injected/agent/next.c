#include "injected/agent/next.h"

#include <dlfcn.h>
#include <string.h>

#include "injected/agent/thread.h"

/* Weak, so that a program with another C library runs as if we were not there. */
#pragma weak _dl_find_object

static void *first_malloc(size_t size)
{
	return NEXT(malloc)(size);
}

static void first_free(void *block)
{
	NEXT(free)(block);
}

struct next next = { .malloc = first_malloc, .free = first_free };

static struct address_range library_around(uint64_t address)
{
	struct dl_find_object found;
	if (!_dl_find_object || _dl_find_object((void *)address, &found))
		return (struct address_range){ 0 };
	return (struct address_range){ (uint64_t)found.dlfo_map_start,
				       (uint64_t)found.dlfo_map_end };
}

static const struct {
	const char *name;
	size_t offset;
} functions[] = {
#define DESCRIBE(name) { #name, offsetof(struct next, name) },
	NEXT_FUNCTIONS(DESCRIBE)
};

void *next_listed(const char *name)
{
	for (size_t i = 0; i < LENGTH_OF(functions); i++) {
		if (*name == *functions[i].name && !strcmp(name, functions[i].name))
			return *(void **)((char *)&next + functions[i].offset);
	}
	return NULL;
}

void next_find_all(void)
{
	for (size_t i = 0; i < LENGTH_OF(functions); i++)
		*(void **)((char *)&next + functions[i].offset) =
			dlsym(RTLD_NEXT, functions[i].name);
	places.agent = library_around((uint64_t)next_find_all);
	places.allocator = library_around((uint64_t)next.malloc);
	places.libc = library_around((uint64_t)next.thrd_create);
	places.loader = library_around((uint64_t)dlsym(RTLD_NEXT, "__tls_get_addr"));
	/* The program may have a copy of its first part, which the loader does not keep up. */
	next.namespaces = dlsym(RTLD_NEXT, "_r_debug");
	const void *entries[] = { next.malloc,	 next.calloc,	     next.realloc,
				  next.memalign, next.aligned_alloc, next.posix_memalign };
	for (size_t i = LENGTH_OF(entries); i--;) {
		if (!range_holds(places.libc, (uint64_t)entries[i]))
			places.other_allocator = library_around((uint64_t)entries[i]);
	}
	places.allocator_is_libc = places.allocator.start == places.libc.start;
	next.can_tell_usable_size =
		range_holds(places.allocator, (uint64_t)next.malloc_usable_size);
	__atomic_store_n(&next.is_found, true, __ATOMIC_RELEASE);
}

/* A lookup that succeeds frees the message of one that failed, which dlerror() would return. */
static void clear_lookup_error(void)
{
	(void)!dlsym(RTLD_NEXT, "malloc");
}

struct lookup {
	const char *name;
	uint64_t caller;
	void *function;
};

/* The loader needs much stack, and has a lock that no handler may leave behind. */
static void *look_up(thread_task *task, const char *name, uint64_t caller)
{
	struct lookup lookup = { .name = name, .caller = caller };
	if (!thread_run(task, &lookup)) {
		bool was_busy = thread_set_busy(true);
		task(NULL, &lookup);
		thread_set_busy(was_busy);
	}
	return lookup.function;
}

static void find_after_us(struct thread *thread, void *argument)
{
	struct lookup *lookup = argument;
	lookup->function = dlsym(RTLD_NEXT, lookup->name);
	if (!lookup->function)
		clear_lookup_error();
}

void *next_find_optional(const char *name)
{
	return look_up(find_after_us, name, 0);
}

static void *open_library_around(uint64_t address)
{
	Dl_info library;
	if (!dladdr((void *)address, &library))
		return NULL;
	return dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

static void find_for_caller(struct thread *thread, void *argument)
{
	struct lookup *lookup = argument;
	void *scope = open_library_around(lookup->caller);
	void *function = scope ? dlsym(scope, lookup->name) : NULL;
	if (range_holds(places.agent, (uint64_t)function))
		function = NULL;
	if (function)
		open_library_around((uint64_t)function);
	if (scope)
		dlclose(scope);
	clear_lookup_error();
	lookup->function = function;
}

void *next_find_for(const char *name, uint64_t caller)
{
	return look_up(find_for_caller, name, caller);
}
