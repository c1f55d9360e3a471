/* Loads a profile file, which may be damaged, hostile, or still being written. */
#pragma once

#include "profile/profile.h"

/* Whether `content` starts like a profile file. */
bool profile_has_magic(GBytes *content);

/*
 * Reads what can be read and describes the rest in profile->warnings. Every location of the result
 * has a frame with a function, and every stack a location. `name` is for messages.
 */
struct profile *profile_read(GBytes *content, const char *name, GError **error);

/* The same for a file that need not have reached its end. */
struct profile *profile_read_growing(GBytes *content, const char *name, GError **error);

/* Only the runs and their settings, and whether the file has its end. NULL if it is no profile. */
struct profile *profile_read_runs(int fd);
