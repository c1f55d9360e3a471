/*
 * Changes what counts as one function or one frame. It rewrites the profile in memory, so every
 * report and exporter sees the same result. No cost is added or lost.
 */
#pragma once

#include "profile/profile.h"

/* Applied in this order. */
struct regrouping {
	gboolean keeps_interpreters; /* see interpreters.h */
	gboolean merges_instances;   /* of templates and generics */
	char **renames;		     /* "REGEX=TEXT", each applied to the result of the last */
	char **collapsed_images;     /* globs */
	gboolean collapse_recursion;
	char **libraries; /* globs, as is the next: see own_code_declare() */
	char **own_code;
};

/* Adds to the set `used` each rename and glob that matched something. */
bool regroup(struct profile *profile, const struct regrouping *regrouping, GHashTable *used,
	     GError **error);

/*
 * Renames functions. `names` has a profile_string() for each by id, or NULL to leave it. All that
 * then have one of these names become one function.
 */
void regroup_rename(struct profile *profile, const char *const *names);
