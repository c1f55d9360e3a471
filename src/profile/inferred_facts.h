/*
 * The model states facts that imports, the fleet's store and the first release's files give only in
 * names. They are worked out here, once, as the profile is made, so that no reader parses a name.
 */
#pragma once

#include "profile/profile.h"

/* Marks the functions that are called as profile_add_nameless_frame() would call them. */
void profile_infer_nameless(struct profile *profile);

/* The same, and gives each run the traits of its engine, each image its machine, and each metric
 * its rule. */
void profile_upgrade_from_first_release(struct profile *profile);

/* The first release searched for leaks once, and stored what it found as sums. */
void profile_upgrade_rule(struct metric *metric);
