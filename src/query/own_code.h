/*
 * Which functions are the user's own. The evidence is where their image and their source lie, and
 * for code that is linked in without either, their names. If that leaves none, as when all of a
 * profile is of installed programs, the libraries count as own.
 */
#pragma once

#include "profile/profile.h"

enum standing {
	STANDING_RUNTIME = 1, /* the kernel, and a language's standard library */
	STANDING_LIBRARY,     /* other installed code */
	STANDING_OWN,
};

/* The enum standing of each function, by id. The caller frees it. */
uint8_t *own_code_judge(const struct profile *profile);

/* Overrules the evidence where an image, a source file or a name matches. Returns whether any did.
 */
bool own_code_declare(struct profile *profile, const char *glob, enum standing standing);

/* By its path alone: whether it came with the system or a package, and was not built by the user.
 */
bool own_code_is_installed(const struct image *image);
