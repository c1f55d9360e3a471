/* Sees through the stubs of the PLT, so that a call leads straight to the function that it means.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PLT_MAX_STUB_SIZE 11

/* If the stub only jumps through a slot, returns how many instructions that takes; otherwise 0. */
unsigned plt_find_slot(uint64_t stub, uint64_t *slot);

/* The way from a slot that is not bound yet to the loader. */
struct lazy_path {
	uint64_t pushed[2];
	uint64_t resolver;
	unsigned instruction_count;
};

bool plt_follow_lazy_path(uint64_t start, struct lazy_path *path);
