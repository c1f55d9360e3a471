/*
 * Keeps secrets on command lines out of profiles. Values that are plainly secret are masked before
 * they are stored. No rule can know them all, so what leaves the machine has no arguments at all.
 */
#pragma once

#include "profile/profile.h"

#define SECRETS_MASK "***"

/*
 * A copy of `command`, a line quoted as for a shell, with SECRETS_MASK for each value that is
 * plainly secret. Words that hold none stay as they were written.
 */
char *secrets_mask(const char *command);

/* Masks all text that can hold a command line, in a profile that Tally did not just record. */
void profile_mask_secrets(struct profile *profile);

/* Reduces each command to its program, wherever it stands. What `pid 12` describes stays. */
void profile_hide_arguments(struct profile *profile);

/* A recorder that attached, and a store, say what a run covers in place of its command. */
bool profile_run_is_described(const struct profile *profile, uint32_t run);
