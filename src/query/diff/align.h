/*
 * Prepares two profiles for comparison. A binary may have been renamed between them, and code with
 * no name is known by its address, which means nothing in another build.
 */
#pragma once

#include "profile/profile.h"

/*
 * Gives each image of `old` the name of its counterpart in `new`, and makes the nameless code of a
 * rebuilt image one function in each. Adds a sentence to `notes` for each thing that it did.
 */
void align_images(struct profile *old, struct profile *new, GPtrArray *notes);
