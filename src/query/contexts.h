/* A run of tally count with stacks has its costs twice: by instruction with arcs, and by stack. */
#pragma once

#include "profile/profile.h"

/* Makes those by stack the samples of each such run, which is then a run with stacks. */
void contexts_replace_samples(struct profile *profile);
