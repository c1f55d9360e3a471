/*
 * Of a blocked thread, /proc gives only the stack pointer and the program counter. Where a walk
 * needs another register, values for it are tried in turn. This module walks with each, and judges
 * the result by the code: every call on the way must be able to lead to the function inside it.
 */
#pragma once

#include "record/captured_sample.h"
#include "record/live_stack.h"
#include "recording/recording.h"
#include "symbols/branches.h"
#include "symbols/frame_guess.h"
#include "unwind/walk.h"

#define WALK_TRIAL_MAX_WALKS 4096

enum likelihood {
	IMPOSSIBLE = 1,
	PLANTED, /* it would be where the thread starts, as any pointer to a function seems to be */
	POSSIBLE,
	CERTAIN,
};

/* What lasts from one thread's trial to the next. */
struct walk_trials {
	struct recording *recording;
	struct table extents;
	struct table calls;
	GArray *frames; /* of struct walk_frame, from the last walk */
};

struct walk_trial {
	struct walk_trials *trials;
	struct live_process *process;
	struct captured_sample *sample; /* whose registers are tried */
	struct live_stack *memory;
	size_t depth; /* of the frame that needs the register */
	size_t walk_count;
};

/* A function with call-frame information, by its addresses in its file. */
struct function_range {
	const struct image_file *file;
	uint64_t bias;
	uint64_t start;
	uint64_t end;
};

static inline bool function_range_holds(struct function_range function, uint64_t address)
{
	return address - function.bias - function.start < function.end - function.start;
}

void walk_trials_init(struct walk_trials *trials, struct recording *recording);
void walk_trials_deinit(struct walk_trials *trials);

/* Returns whether it reached the thread's entry. */
bool walk_trial_run(struct walk_trial *trial, size_t max_depth);

static inline size_t walk_trial_depth(const struct walk_trial *trial)
{
	return trial->trials->frames->len;
}

static inline const struct walk_frame *walk_trial_frame(const struct walk_trial *trial,
							size_t depth)
{
	return &g_array_index(trial->trials->frames, struct walk_frame, depth);
}

static inline uint64_t walk_trial_address_inside(const struct walk_frame *frame)
{
	return frame->registers.value[REGISTER_PC] - frame->is_return;
}

/* Where the return address lay that led from one frame to the next. */
static inline uint64_t walk_trial_return_slot(const struct walk_frame *callee,
					      const struct walk_frame *caller)
{
	return caller->registers.value[REGISTER_SP] +
	       (uint64_t)((int64_t)saved_return_slot(callee->rule.saved) * WORD_SIZE);
}

bool walk_trial_is_in_agent(struct walk_trial *trial, const struct walk_frame *frame);

/* `file` is NULL if there is none, and `end` is 0 if it has no information on this address. */
struct function_range walk_trial_find_function(struct walk_trial *trial, uint64_t address);
struct frame_extent walk_trial_find_extent(struct walk_trial *trial, const struct walk_frame *frame,
					   struct function_range function);

/* 0 if it is unknown. */
uint64_t walk_trial_find_target(struct walk_trial *trial, struct branch branch, uint64_t bias);

/*
 * The addresses to which code at `first` can go on without making a call, as uint64_t, starting
 * with that. 0 stands for any that cannot be told. It stops at one within `goal`.
 */
GArray *walk_trial_follow_jumps(struct walk_trial *trial, uint64_t first,
				struct function_range goal);

/* Whether the frame at `depth` of the last walk was called by the next. */
enum likelihood walk_trial_judge_call(struct walk_trial *trial, size_t depth);

/* Walks again, and judges the calls beyond the one that the register gave. */
bool walk_trial_is_chain_sound(struct walk_trial *trial);
