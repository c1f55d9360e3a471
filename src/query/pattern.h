/* How what users type is matched against a profile's names. */
#pragma once

#include "profile/profile.h"

/* A glob also matches the name that it spells, such as "[kernel]". */
bool pattern_globs_match(char *const *globs, const char *name);
bool pattern_globs_match_image(char *const *globs, const struct image *image);

/* Matches the whole path, or its last parts. */
bool pattern_globs_match_path(char *const *globs, const char *path);

/* A regular expression over bytes, since names need not be UTF-8. */
GRegex *pattern_compile(const char *pattern, GError **error);

/*
 * Which functions `pattern` picks, by id. It is a regular expression that may match anywhere in a
 * name, or a whole name as it stands, such as "operator new[](unsigned long)". Aliases count
 * as names, and so does a whole symbol.
 */
bool *pattern_match_functions(const struct profile *profile, const char *pattern, GError **error);
