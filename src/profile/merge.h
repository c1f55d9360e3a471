/* Combines profiles. Equal functions, locations and stacks become one; runs and threads stay apart.
 */
#pragma once

#include "profile/profile.h"

/* Adds all of `from` to `into`. Fails, changing nothing, if a metric means another thing in each.
 */
bool profile_merge(struct profile *into, struct profile *from, GError **error);
