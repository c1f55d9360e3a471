/*
 * Lets a program talk to `tally heap`. Copy this file into your project: there is nothing to link
 * (before glibc 2.34, add -ldl), and without Tally each call only tests a pointer. C and C++.
 * SPDX-License-Identifier: MIT
 */
#ifndef TALLY_H
#define TALLY_H

#include <dlfcn.h>
#include <stddef.h>

typedef void (*tally_function_)(void);

static inline void tally_absent_(void)
{
}

/* Looks a function of the agent up once. NULL if the agent is absent. */
static inline tally_function_ tally_find_(tally_function_ *known, const char *name)
{
	tally_function_ function = __atomic_load_n(known, __ATOMIC_RELAXED);
	if (!function) {
		void *address = dlsym(NULL, name); /* RTLD_DEFAULT, which needs _GNU_SOURCE */
		function = tally_absent_;
		if (address)
			__builtin_memcpy(&function, &address, sizeof(function));
		else
			dlerror();
		__atomic_store_n(known, function, __ATOMIC_RELAXED);
	}
	return function == tally_absent_ ? NULL : function;
}

/* Takes a snapshot, for `tally report --at NAME`, `--since NAME` and `--until NAME`. */
static inline void tally_mark(const char *name)
{
	static tally_function_ known;
	tally_function_ mark = tally_find_(&known, "tally_agent_mark");
	if (mark)
		((void (*)(const char *))mark)(name);
}

/*
 * A pool allocator calls these when it hands a block out, and before it takes one back. Such blocks
 * have metrics of their own (pool-bytes and others), as the pool's memory is counted already.
 */
static inline __attribute__((always_inline)) void tally_pool_alloc(const void *block, size_t size)
{
	static tally_function_ known;
	tally_function_ announce = tally_find_(&known, "tally_agent_pool_alloc");
	if (announce) {
		((void (*)(const void *, size_t))announce)(block, size);
		__asm__ __volatile__(""); /* keeps the caller's frame on the stack */
	}
}

static inline void tally_pool_free(const void *block)
{
	static tally_function_ known;
	tally_function_ announce = tally_find_(&known, "tally_agent_pool_free");
	if (announce)
		((void (*)(const void *))announce)(block);
}

#endif
