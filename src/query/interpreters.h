/*
 * Folds an interpreter's own frames into the frames of the code that it runs, which then has self
 * time. Other libraries stay. What it does outside any such code, as at its start and end, becomes
 * the one frame PROFILE_INTERPRETER_NAME. An interpreter whose scripts were not read is left alone.
 */
#pragma once

#include "profile/profile.h"

void interpreters_fold(struct profile *profile);

/* For a profile that is being recorded: its stacks keep their ids, and the folded ones are added.
 */
void interpreters_fold_samples(struct profile *profile);

bool interpreters_have_scripts(const struct profile *profile);

/* By stack, whether it has a script's frame. The caller frees it. */
bool *interpreters_find_scripted(const struct profile *profile);

/* Whether `is_chosen`, by function, picks some, but only such as are no longer in any stack. */
bool interpreters_hide_all(const struct profile *profile, const bool *is_chosen);
