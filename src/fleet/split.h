/*
 * Takes apart the runs that join several of a daemon's files, as an export of its folder does. Each
 * file becomes the run that it was, so a store that has the file too does not count it again.
 */
#pragma once

#include "profile/profile.h"

/* Fails for a daemon's run whose files cannot be told apart. */
bool split_joined_runs(struct profile *profile, GError **error);
