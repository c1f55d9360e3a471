/*
 * Finds the caller of a blocked thread's innermost function, where that still has its return
 * address in a register, as the wrappers of system calls do on AArch64.
 *
 * The caller's own return address lies just above the stack pointer, and the call before that names
 * the caller. Its code then tells where it calls the innermost function. A caller that was itself
 * called through a pointer cannot be found.
 */
#pragma once

#include "record/walk_trial.h"

struct leaf_callers {
	struct table known;
	struct table targets;
};

void leaf_callers_init(struct leaf_callers *callers);
void leaf_callers_deinit(struct leaf_callers *callers);

/* Sets the register in the sample, if a walk needs it and it can be told. */
void leaf_callers_recover(struct leaf_callers *callers, struct walk_trial *trial);
