/* What --sharing must know of a function, as far as its name and its file tell. */
#pragma once

#include <stdint.h>

/* The bits for a struct function_entry. `symbol` may be NULL. */
uint32_t function_roles_of(const char *symbol, const char *path);
