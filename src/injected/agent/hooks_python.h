/*
 * The hooks of Python's own allocators. The interpreter calls them through a table, in which they
 * take the place of its functions, as those of tracemalloc do. That also catches the calls of which
 * a compiler has inlined a copy, behind a comparison with the table.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PYTHON_STAMP_COUNT 4096

/* Each changes when a code object is freed whose address leads to it. */
extern uint32_t python_stamps[PYTHON_STAMP_COUNT];

static inline uint32_t *python_stamp_of(uint64_t code)
{
	return &python_stamps[(code >> 4 ^ code >> 16) % PYTHON_STAMP_COUNT];
}

/* Whether all are in place. The interpreter fills its table anew when it reads PYTHONMALLOC. */
bool hooks_python_are_installed(void);

/* Both need the lock. */
void hooks_python_install(void);
void hooks_python_forget(void);

typedef uint64_t python_hook(uint64_t context, uint64_t first, uint64_t second);

#define PYTHON_DECLARE_HOOKS(n) \
	python_hook python_malloc_##n, python_calloc_##n, python_realloc_##n, python_free_##n;

PYTHON_DECLARE_HOOKS(0)
PYTHON_DECLARE_HOOKS(1)
PYTHON_DECLARE_HOOKS(2)
PYTHON_DECLARE_HOOKS(3)
