/*
 * Folds an interpreter's own frames into the frames of the code that it runs, which then has self
 * time. Other libraries stay, and so does a stack in which no such code runs.
 */
#pragma once

#include "profile/profile.h"

void interpreters_fold(struct profile *profile);
