/*
 * Shortens the names of one table together, so that different names never look alike. Where
 * shortening would make them, each gets the words in which it differs, as in
 * "std::vector<…>::push_back(…) ‹Order›", or else a number.
 */
#pragma once

#include <stddef.h>

#include "os/cleanup.h"

enum name_length {
	NAMES_AS_FIT, /* as much of each name as there is room for */
	NAMES_BRIEF,  /* without parameters and template arguments even if there is room */
};

struct short_names;
struct short_names *short_names_new(enum name_length length);
void short_names_free(struct short_names *names);
AUTO_DEFINE(short_names)

/* Add all names before you get any. They may hold any bytes. */
void short_names_add(struct short_names *names, const char *name, size_t width);

/* The printable text for a name that was added with this width. `names` owns it. */
const char *short_names_get(struct short_names *names, const char *name, size_t width);

/*
 * A copy of one printable name that fits in `width`. It loses its return type, then the types in
 * lambdas, inner template arguments, parameters, all arguments, outer scopes, and its middle.
 */
char *short_name(const char *name, size_t width);

/* What a name needs to keep its innermost scope whole. */
size_t short_name_least_width(const char *name);
