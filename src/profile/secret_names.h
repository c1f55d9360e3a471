/* Tells from the name of an option, variable, property or header whether its value is secret. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `name` need not end after `length` bytes. `value` settles a few names that have two meanings. */
bool secret_name_matches(const char *name, size_t length, const char *value);
