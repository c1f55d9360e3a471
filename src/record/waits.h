/* The time that threads spend off their CPUs, as samples. wait_labels.h has their labels. */
#pragma once

#include "recording/recording.h"

struct wait {
	int64_t blocked;
	int64_t runnable;
	/* How long the one wait that was sampled has been blocked, from its start; 0 if unknown. */
	int64_t length;
};

/* `with_causes` if it will be known who ends each wait. */
void waits_add_metrics(struct recording *recording, bool with_causes);

/* The sample has the time at which the wait ended. */
void waits_add_sample(struct recording *recording, const struct sample *sample, struct wait wait);

/* The sample has the waker's thread and stack, and the time at which this much waiting ended. */
void waits_add_cause(struct recording *recording, const struct sample *sample, int64_t blocked);

/* A location for a frame that is no code, such as "[timer]". */
uint32_t waits_location(struct recording *recording, const char *name);

/* Adds the leaf WAIT_CPU_NAME. `stack` may be 0. */
uint32_t waits_push_cpu_frame(struct recording *recording, uint32_t stack);
