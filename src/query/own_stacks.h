/*
 * Each stack as it is without the frames that are not the user's own (own_code.h), so that a cost
 * falls to the innermost of those. These stacks are added to the profile beside the whole ones: a
 * query filters by the whole stack, and then its scans give the other.
 */
#pragma once

#include "profile/profile.h"

/* The frame of a stack that has no own code at all. */
#define OWN_STACKS_NONE_NAME "[no own code]"

/* Brings profile->own_stacks up to date with the profile's stacks. */
void own_stacks_update(struct profile *profile);

/* Whether it can be a "via": a stub, or a gate into the kernel or a runtime, only leads to that. */
bool own_stacks_is_callee(const struct function *function);

static inline const struct own_stack *own_stacks_get(const struct profile *profile, uint32_t stack)
{
	return &g_array_index(profile->own_stacks, struct own_stack, stack);
}
