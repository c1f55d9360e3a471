/* What OProfile would call the function and the image of a location. */
#pragma once

#include "compat/oprofile/input.h"

struct op_names;

/* `demangling` is the value of --demangle, or NULL. */
struct op_names *op_names_new(const struct op_input *input, const char *demangling, GError **error);
void op_names_free(struct op_names *names);
AUTO_DEFINE(op_names)

/* Call it for all sampled locations first: they give the range of a process's anonymous code. */
void op_names_notice(struct op_names *names, uint32_t location, uint32_t pid);

/* Both are g_intern_string()s. */
const char *op_names_symbol(struct op_names *names, uint32_t location);
const char *op_names_image(struct op_names *names, uint32_t location, uint32_t pid);
