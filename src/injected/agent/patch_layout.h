/*
 * Patches lead the program to hooks that no symbol of a preloaded library could. The recorder
 * writes a jump over the first bytes of a function, or over an instruction just before a system
 * call. The jump goes to a stub in an area near that code, and the stub to one of the agent's
 * handlers. The instructions that were overwritten run in the area too.
 *
 * An area is never changed or unmapped once it is in use, since a thread may be in it at any time.
 * All that is needed to undo a patch is in the process, so any recorder can, and also in a fork.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#define PATCH_MAX_JUMP_SIZE 5
#define PATCH_SIZE 320
#define PATCH_MAX_AREAS 1024
#define PATCH_SYSTEM_CALLS 512

/* Where clone() does their work, these get numbers that no stub hands over. */
#ifdef SYS_fork
#define PATCH_CALL_FORK SYS_fork
#define PATCH_CALL_VFORK SYS_vfork
#else
#define PATCH_CALL_FORK PATCH_SYSTEM_CALLS
#define PATCH_CALL_VFORK (PATCH_SYSTEM_CALLS + 1)
#endif

enum patch_handler {
	/* These follow the calling convention, and get the patch as their sixth argument. */
	HANDLER_MALLOC, /* the size comes first, of at most three */
	HANDLER_FREE,	/* the same for the block */
	HANDLER_GLIBC_MALLOC,
	HANDLER_GLIBC_FREE,
	HANDLER_CALLOC,
	HANDLER_REALLOC,
	HANDLER_ANY_SHAPE,
	HANDLER_THROWING,
	HANDLER_ROUNDING,
	/* These keep every register, and get the patch as their entries say. */
	HANDLER_CAREFUL,
	HANDLER_SYSTEM_CALL,
	HANDLER_CHILD,
	HANDLER_COUNT
};

/* What HANDLER_SYSTEM_CALL tells its stub. */
enum system_call_verdict {
	VERDICT_MAKE_CALL,
	VERDICT_IS_MADE,
	VERDICT_WATCH_CHILD,
};

enum shape_flags {
	SHAPE_FILLS_BLOCK = 1 << 0,
	SHAPE_RETURNS_SIZE = 1 << 1, /* it resizes in place, as far as it can */
	SHAPE_RETURNS_TEXT = 1 << 2, /* whose length gives the size */
	SHAPE_MAY_THROW = 1 << 3,
	SHAPE_IS_GLIBCS = 1 << 4,
	/* A compiler that saw it may keep values in the scratch registers that it leaves alone. */
	SHAPE_IS_PRIVATE = 1 << 5,
	/* It only rounds the size up to its second argument, and calls one of the others. */
	SHAPE_ROUNDS = 1 << 6,
};

/* What the arguments of an allocator's function mean. They count from 1, and 0 is none. */
struct allocator_shape {
	uint8_t size;
	uint8_t count;	/* a factor of the size */
	uint8_t block;	/* that is freed or resized */
	uint8_t result; /* where the new block's address goes, if the result is a status */
	uint8_t flags;
};

/* Each is at the start of PATCH_SIZE bytes of an area, and its code follows. */
struct patch {
	uint64_t site;
	uint64_t original;    /* does what the function did; or the address past the system call */
	uint64_t substitute;  /* for one that may throw: a function that returns NULL instead */
	uint64_t usable_size; /* the allocator's malloc_usable_size(), or 0 */
	struct allocator_shape shape;
	uint8_t overwritten[PATCH_MAX_JUMP_SIZE];
	uint8_t jump[PATCH_MAX_JUMP_SIZE];
};

struct patch_area {
	uint64_t start;
	uint64_t patch_count;
};

/* The functions in one of Python's tables, in their order there. */
enum swap_kind {
	SWAP_MALLOC,
	SWAP_CALLOC,
	SWAP_REALLOC,
	SWAP_FREE,
	SWAP_KINDS
};

#define SWAPPED_TABLES 2
#define SWAPS_PER_KIND 4

/* A hook that stands in a table for one function, for good: others may keep copies of the table. */
struct swap {
	uint64_t hook;
	struct patch patch; /* only its shape, and its original once it is in use */
};

struct patch_table {
	uint64_t handlers[HANDLER_COUNT];
	uint64_t
		system_calls[PATCH_SYSTEM_CALLS / 64]; /* a bit for each that the stubs hand over */
	uint64_t area_count;
	struct patch_area areas[PATCH_MAX_AREAS];
	uint64_t swapped_tables[SWAPPED_TABLES];
	struct swap swaps[SWAP_KINDS][SWAPS_PER_KIND];
};

/* A table starts with the first argument of its functions. */
static inline uint64_t swap_place(uint64_t table, enum swap_kind kind)
{
	return table + (1 + kind) * sizeof(uint64_t);
}

/* NULL unless `function` is a hook. */
static inline const struct swap *swap_find(const struct patch_table *table, enum swap_kind kind,
					   uint64_t function)
{
	for (size_t i = 0; i < SWAPS_PER_KIND; i++) {
		if (table->swaps[kind][i].hook == function)
			return &table->swaps[kind][i];
	}
	return NULL;
}

/* The hook for `function`. NULL if that is one already, or if none is left. */
static inline struct swap *swap_prepare(struct patch_table *table, enum swap_kind kind,
					uint64_t function)
{
	for (size_t i = 0; i < SWAPS_PER_KIND && !swap_find(table, kind, function); i++) {
		struct swap *swap = &table->swaps[kind][i];
		swap->patch.original = swap->patch.original ?: function;
		if (swap->patch.original == function)
			return swap;
	}
	return NULL;
}
