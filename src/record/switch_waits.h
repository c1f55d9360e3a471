/*
 * Waits under the perf capture. The kernel's record of each switch gives the exact start and end of
 * every wait, and looks from outside give the stacks of those that are under way at such a moment.
 */
#pragma once

#include "record/sampled_event.h"

struct switch_waits;

/* `period` is the wanted time between looks, and `clock` the event that samples CPU time. */
struct switch_waits *switch_waits_new(struct recording *recording, int64_t period,
				      struct sampled_event *clock);
void switch_waits_free(struct switch_waits *waits);

struct perf_events *switch_waits_events(struct switch_waits *waits);

/* Becomes readable when switch_waits_tick() has work. */
int switch_waits_fd(const struct switch_waits *waits);

/* Once the targets are attached, notes those that are waiting already. */
void switch_waits_start(struct switch_waits *waits);

/* The recorder is about to stop this process; or, with 0, has let it go on. */
void switch_waits_note_stop(struct switch_waits *waits, pid_t pid);

/* For each record of any ring, before anything else acts on it. */
void switch_waits_apply(struct switch_waits *waits, const struct perf_ring *ring);

/* For each sample of the clock, in its turn among the records. */
void switch_waits_note_sample(struct switch_waits *waits, const struct live_thread *thread,
			      int64_t time);

/* For these, all records up to `time` must have been applied, and it must be recent. */
void switch_waits_tick(struct switch_waits *waits, int64_t time);

/* Enters the waits up to `time` into the profile. */
void switch_waits_sweep(struct switch_waits *waits, int64_t time);

/* After the last sweep, and the last sample of CPU time. */
void switch_waits_stop(struct switch_waits *waits);
