/* What the targets do with a profile that a parser has accepted. */
#pragma once

#include "profile/profile.h"

/* While fuzzing, an input gets one command. A replay sets this, and so does not rely on which. */
extern bool commands_always_run_all;

/* Runs the reports and exports on a file with this content, each on a fresh load. */
void commands_run(GBytes *file);

/* Whether this input is one of the few whose profile gets a command. */
bool commands_are_due(GBytes *input);

/* Aborts unless the profile has what every reader relies on. */
void check_profile(const struct profile *profile);

/* The output of `tally export --format FORMAT`. */
GBytes *export_as(struct profile *profile, const char *format);
