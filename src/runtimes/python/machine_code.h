/* What only the interpreter's instructions tell. All addresses are the file's own. */
#pragma once

#include "injected/python/layout.h"
#include "symbols/image_file.h"

/* Where the compiler has put a function's rare paths; empty if it has none. */
struct python_range python_find_cold_part(const struct image_file *file,
					  struct python_range function);

/*
 * The PyMemAllocatorEx that a function like PyMem_Free() calls through, or 0. It lies in _PyRuntime
 * if `runtime` is not 0.
 */
uint64_t python_find_allocator(const struct image_file *file, struct python_range function,
			       uint64_t runtime);
