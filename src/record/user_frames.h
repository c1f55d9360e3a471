/* The recorder as the host of unwind/walk.h: finds a sample's frames in user space, as locations.
 */
#pragma once

#include "record/captured_sample.h"
#include "recording/recording.h"

/* Appends them, the innermost first, and returns CUT_NONE if they reach the thread's entry. */
enum cut_reason user_frames_add(struct recording *recording, struct live_process *process,
				const struct captured_sample *sample, struct stack_copy *stack,
				GArray *locations);

/*
 * Fills `frames` with the first native ones, as struct walk_frame. Returns whether they reach the
 * thread's entry.
 */
bool user_frames_list(struct recording *recording, struct live_process *process,
		      const struct captured_sample *sample, struct stack_copy *stack,
		      size_t max_count, GArray *frames);

bool user_frames_is_agents_file(const struct mapping *mapping);

/* Whether a walk may have ended at this frame because its frame pointer is not known. */
bool user_frames_lacks_pointer(const struct walk_frame *frame);
/* The same for a return address that is still in a register. */
bool user_frames_lacks_return(const struct walk_frame *frame);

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
