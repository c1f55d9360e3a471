/* The functions of the allocators that we know, without the prefixes that their builds give them.
 */
#pragma once

#include "injected/agent/patch_layout.h"

struct allocator_function {
	const char *name; /* NULL at the end of a list */
	struct allocator_shape shape;
	const char *substitute; /* for one that may throw */
};

/* With the prefix "" they are the C library's, and each of the others has some of them too. */
extern const struct allocator_function standard_functions[];
extern const struct allocator_function jemalloc_functions[];
extern const struct allocator_function mimalloc_functions[];
extern const struct allocator_function tcmalloc_functions[];
extern const struct allocator_function rust_functions[];
extern const struct allocator_function operator_functions[];
