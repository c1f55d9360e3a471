/* The recorder as the host of unwind/walk.h: finds a sample's frames in user space, as locations.
 */
#pragma once

#include "record/captured_sample.h"
#include "recording/recording.h"

/* Appends them, the innermost first, and returns CUT_NONE if they reach the thread's entry. */
enum cut_reason user_frames_add(struct recording *recording, struct live_process *process,
				const struct captured_sample *sample, struct stack_copy *stack,
				GArray *locations);

/* The user frames of a sample, found ahead of its turn. They hold while the mappings are the same.
 */
struct early_walk {
	uint64_t version; /* of the address space; 0 if there is no result */
	enum cut_reason cut;
	const GArray *locations;
	uint32_t first;
	uint32_t count;
};

/* Changes nothing but `locations`, so threads may call it side by side. It gives up at new code. */
struct early_walk user_frames_find_early(struct recording *recording,
					 struct captured_sample *sample, GArray *locations);
