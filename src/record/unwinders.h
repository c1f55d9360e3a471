/*
 * Spreads the reading and unwinding of samples over threads, on machines with many CPUs. They work
 * through all that is in the ring against the mappings as they stand; the samples are then entered
 * in order, and one whose process has changed meanwhile, or that meets new code, is unwound again.
 */
#pragma once

#include "record/capture_bpf.h"
#include "record/user_frames.h"

struct unwinders;

/* One thread for every 8 CPUs, or $TALLY_UNWINDERS. NULL if that is just this one. */
struct unwinders *unwinders_new(struct recording *recording, const struct capture_bpf *capture);
void unwinders_free(struct unwinders *unwinders);

/* The result for the sample at the head of the ring, or NULL. */
const struct early_walk *unwinders_take(struct unwinders *unwinders);
