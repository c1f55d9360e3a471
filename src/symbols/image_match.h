/* Whether a file that turned up after the recording can speak for an image of the profile. */
#pragma once

#include "profile/profile.h"
#include "symbols/image_file.h"

/* Whether addresses in the profile's `image` are those of `file`, which has the same build id. */
bool image_match_addresses(const struct profile *profile, const struct image *image,
			   const struct image_file *file);
