/*
 * Names from debug information that turned up after the recording. Files are matched by build id
 * alone, so whatever they add is right.
 */
#pragma once

#include "profile/profile.h"
#include "symbols/debug_file.h"

/*
 * Gives names, inlined frames and lines to the locations of each image that has no lines. A name
 * that was recorded stays. Where there is nothing to find, an image costs a few system calls.
 */
void late_names_apply(struct profile *profile, const struct debug_search *search);
