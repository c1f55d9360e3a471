/* Waits without BPF: the kernel's record of each switch gives the times, but no stack. */
#pragma once

#include "record/perf_events.h"
#include "recording/recording.h"

struct switch_waits;
struct switch_waits *switch_waits_new(struct recording *recording);
void switch_waits_free(struct switch_waits *waits);

struct perf_events *switch_waits_events(struct switch_waits *waits);

/* Once the targets are attached, notes those that are waiting already. */
void switch_waits_start(struct switch_waits *waits);

/* For each record of any ring, before anything else acts on it. */
void switch_waits_apply(struct switch_waits *waits, const struct perf_ring *ring);

/* Enters all waiting up to `time` into the profile. */
void switch_waits_sweep(struct switch_waits *waits, int64_t time);
