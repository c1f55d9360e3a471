/* Opens "libapart.so", found by the program's RUNPATH, so that it binds to its own dependencies. */
#include <dlfcn.h>
#include <stdbool.h>
#include <sys/wait.h>

#include "heap.h"

#define CALL(library, type, name) ((type(*)())dlsym(library, #name))

static void *open_apart(void)
{
	int binding = getenv("LAZY") ? RTLD_LAZY : RTLD_NOW;
	void *library = getenv("NAMESPACE") ? dlmopen(LM_ID_NEWLM, "libapart.so", binding)
					    : dlopen("libapart.so", binding | RTLD_DEEPBIND);
	CHECK(library && !dlerror());
	return library;
}

static FRAME void kinds(void)
{
	void *library = open_apart();
	CALL(library, void, keep_each_kind)();
	CALL(library, void, keep_through_libc)();
	CALL(library, void, keep_in_mapping)();
	CALL(library, void, lose)();
	printf("%d\n", CALL(library, bool, allocates_from_libc)());
}

static FRAME void in_child(void)
{
	if (!fork()) {
		kinds();
		exit(0);
	}
	wait(NULL);
}

ALLOCATOR(in_program)

/* Blocks this large are mappings of their own, which any copy of glibc can free. */
static FRAME void crossing(void)
{
	void *library = open_apart();
	free(CALL(library, void *, give)(40 * MIB));
	CALL(library, void, take)(in_program(50 * MIB));
}

/* More often than there are namespaces, two of which are in use at a time. */
static FRAME void again(void)
{
	void *first = open_apart();
	TIMES(40)
	{
		void *library = open_apart();
		CALL(library, void *, give)(1000L);
		CALL(first, void *, give)(10L);
		dlclose(library);
	}
}

MODES(MODE(kinds), MODE(in_child), MODE(crossing), MODE(again))
