/* Turns what runtimes call their code into functions and source files. */
#pragma once

#include "profile/profile.h"
#include "runtimes/jit_table.h"

#define JIT_IMAGE_NAME "[jit]"
#define JIT_PYTHON_PREFIX "py::"

/* The tiers of one function get one name. Returns the innermost frame. */
uint32_t jit_names_add_frame(struct profile *profile, const struct jit_table *table,
			     const char *name);
