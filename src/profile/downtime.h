/* The stretches of a daemon's run in which nothing was recorded, as its gaps of that kind. */
#pragma once

#include "profile/profile.h"

/* A shorter one comes from rounding. In microseconds, as all times here are. */
#define DOWNTIME_SHORTEST 1000

/* These take a profile of one run, and times by its clock. */
void downtime_add(struct profile *profile, int64_t start, int64_t end);

/* Takes that stretch out of the downtime: it was recorded after all, or is not asked for. */
void downtime_remove(struct profile *profile, int64_t start, int64_t end);

/* Updates the downtime before `next`, which starts at `shift`, is joined to `profile`. */
void downtime_join(struct profile *profile, const struct profile *next, int64_t shift);
