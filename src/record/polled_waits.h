/*
 * Waits under the timer capture, where no event tells of threads or of their switches. All threads
 * of the processes that have agents are found in /proc, and looked at in rounds.
 */
#pragma once

#include "link/agents.h"

struct polled_waits;

/* `period` is the wanted time between looks. */
struct polled_waits *polled_waits_new(struct recording *recording, int64_t period);
void polled_waits_free(struct polled_waits *waits);

/* Becomes readable when polled_waits_tick() has work. */
int polled_waits_fd(const struct polled_waits *waits);

void polled_waits_add_process(struct polled_waits *waits, struct agent_process *agent);
void polled_waits_finish_process(struct polled_waits *waits, struct agent_process *agent);

void polled_waits_tick(struct polled_waits *waits);

/* Looks at all threads now, and enters their waits into the profile. The first call is the start.
 */
void polled_waits_catch_up(struct polled_waits *waits);

/* After the last sample of CPU time. */
void polled_waits_stop(struct polled_waits *waits);
