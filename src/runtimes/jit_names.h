/* Turns what runtimes call their code into functions and source files. */
#pragma once

#include "profile/profile.h"
#include "runtimes/jit_table.h"

#define JIT_IMAGE_NAME "[jit]"
#define JIT_PYTHON_PREFIX "py::"

/* The tiers of one function get one name. Returns the innermost frame. */
uint32_t jit_names_add_frame(struct profile *profile, const struct jit_table *table,
			     const char *name);

/* Whether an entry only says that the code before it has gone. */
bool jit_names_is_freed(const char *name);

/* Whether this is V8's table, and names the functions only once they are compiled. */
bool jit_names_lack_interpreted(const struct jit_table *table);
