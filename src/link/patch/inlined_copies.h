/*
 * Calls that were inlined pass no patch. A copy gives itself away by updating the allocator's
 * variable from code that is not the allocator's.
 */
#pragma once

#include "injected/shared/protocol.h"
#include "link/patch/code_search.h"

/*
 * `bodies` has a struct link_range for each function of the allocator. One that calls any other
 * function is not judged, since its copies may lead to a hook too.
 */
bool inlined_copies_exist(const struct image_file *file, struct link_range function,
			  const GArray *bodies);

/* The rest is between inlined_copies.c and the processor's own file. */
struct variable_update {
	uint64_t variable;
	uint8_t opcode; /* where the processor has several for that */
};

/* Finds the function's last. `update` starts as zeros. */
bool inlined_copies_find_update(const uint8_t *code, struct link_range function,
				struct variable_update *update);

/* Whether there is such an update outside of `bodies`. */
bool inlined_copies_search(const struct code_parts *part, struct variable_update update,
			   const GArray *bodies);

bool inlined_copies_is_in_any(const GArray *bodies, uint64_t address);
