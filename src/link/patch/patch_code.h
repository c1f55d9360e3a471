/* What patch_code.c and patches.c need of the processor. */
#pragma once

#include "link/patch/patch_point.h"

/* These two append to `result`, set `patch->original`, and return where the stub begins. */
uint64_t patch_code_add_function(const struct patch_point *point, enum patch_handler handler,
				 const struct patch_addresses *addresses, struct patch *patch,
				 struct patch_code *result);
uint64_t patch_code_add_system_call(const struct patch_point *point,
				    const struct patch_addresses *addresses, struct patch *patch,
				    struct patch_code *result);

/* If the patch's jump replaces a call, makes it a call too. */
void patch_code_keep_call(struct patch *patch);

/* Whether the first of these words on a stack may be where a signal has interrupted its thread. */
bool patch_code_may_be_saved_pc(const uint64_t *words, size_t count);

/* Appends instructions that do the same, in an image that lies `bias` further on. */
void instruction_move(const struct moved_instruction *moved, uint64_t bias,
		      struct machine_code *code);

static inline void patch_code_add_moved(const struct patch_point *point, uint64_t bias,
					struct patch_code *result)
{
	for (size_t i = 0; i < point->moved_count; i++) {
		result->moved_to[i] = code_here(&result->code);
		instruction_move(&point->moved[i], bias, &result->code);
	}
}
