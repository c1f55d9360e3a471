/*
 * A thread's CPU time in the kernel, for a user who may not sample there. The records of switches
 * tell how long the thread ran, and each period of that without a sample fell into the kernel.
 */
#pragma once

#include "record/sampled_event.h"

struct kernel_time {
	int64_t counted_until; /* 0 while the thread does not run */
	int64_t unsampled;
};

/* Whether samples of this clock leave that time out, against the user's will. */
bool kernel_time_is_hidden(const struct sampled_event *clock);

/* Counts on up to `time` if the thread runs, and enters whole periods into the profile. */
void kernel_time_count(struct kernel_time *kernel, struct recording *recording,
		       struct sampled_event *clock, uint32_t tid, int64_t time);
