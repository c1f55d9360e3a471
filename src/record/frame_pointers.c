#include "record/frame_pointers.h"

#include "record/user_frames.h"

#define MAX_SEARCHED_SIZE (4 << 20)
#define MAX_ARGUMENTS_SIZE 64 /* that a call is taken to have on the stack */

/* Walks with this frame pointer, and judges the first call that depends on it. */
static enum likelihood try_pointer(struct walk_trial *trial, uint64_t pointer)
{
	uint64_t return_address;
	if (!memory_read(&trial->memory->copy.view, pointer + WORD_SIZE, &return_address) ||
	    !address_space_find(&trial->process->space, return_address_strip(return_address)))
		return IMPOSSIBLE;
	registers_set(&trial->sample->registers, REGISTER_FP, pointer);
	walk_trial_run(trial, trial->depth + 2);
	return walk_trial_depth(trial) == trial->depth + 2
		       ? walk_trial_judge_call(trial, trial->depth)
		       : IMPOSSIBLE;
}

/* The depth of the function's next frame in the last walk, or 0. */
static size_t find_recursion(struct walk_trial *trial, struct function_range function)
{
	for (size_t depth = trial->depth + 1; depth < walk_trial_depth(trial); depth++) {
		if (function_range_holds(function,
					 walk_trial_address_inside(walk_trial_frame(trial, depth))))
			return depth;
	}
	return 0;
}

/*
 * The calls that a function made before its frame grew have left frames in it. If one of those
 * called through a pointer, it looks as if the function had been called back.
 */
static bool is_left_over(struct walk_trial *trial, size_t recursion, struct frame_extent extent)
{
	const uint64_t *outer = walk_trial_frame(trial, recursion)->registers.value;
	return recursion > trial->depth + 1 &&
	       outer[REGISTER_FP] - outer[REGISTER_SP] <= extent.below_pointer + MAX_ARGUMENTS_SIZE;
}

/* IMPOSSIBLE unless the whole stack that this frame pointer gives makes sense. */
static enum likelihood judge_pointer(struct walk_trial *trial, uint64_t pointer)
{
	enum likelihood likelihood = try_pointer(trial, pointer);
	/* The agent leaves many frames behind, and a stack is the same without them. */
	if (likelihood < POSSIBLE ||
	    walk_trial_is_in_agent(trial, walk_trial_frame(trial, trial->depth + 1)) ||
	    !walk_trial_is_chain_sound(trial))
		return IMPOSSIBLE;
	return likelihood;
}

/*
 * The last walk began with a call through a pointer, which any stale frame can have made. So it
 * holds only if no other way leads to the entry from within its frames, and gives way to one that
 * begins with a direct call.
 */
static bool settle_rivals(struct walk_trial *trial, uint64_t first)
{
	g_autoptr(GArray) chain = g_array_copy(trial->trials->frames);
	bool has_rival = false;
	uint64_t pointer = first;
	for (size_t depth = trial->depth + 1; depth < chain->len; depth++) {
		const struct walk_frame *frame = &g_array_index(chain, struct walk_frame, depth);
		uint64_t own = walk_trial_return_slot(frame - 1, frame) - WORD_SIZE;
		if (!frame->is_return || own - first >= MAX_SEARCHED_SIZE)
			break;
		for (; pointer < own; pointer += WORD_SIZE) {
			enum likelihood likelihood =
				pointer == first ? IMPOSSIBLE : judge_pointer(trial, pointer);
			if (likelihood == CERTAIN)
				return true;
			has_rival |= likelihood == POSSIBLE;
		}
		pointer = own + WORD_SIZE;
	}
	registers_set(&trial->sample->registers, REGISTER_FP, first);
	return !has_rival && trial->walk_count <= WALK_TRIAL_MAX_WALKS;
}

static bool search_stack(struct walk_trial *trial, struct function_range function,
			 struct frame_extent extent, uint64_t lowest)
{
	uint64_t word;
	for (uint64_t pointer = lowest; pointer - lowest < MAX_SEARCHED_SIZE &&
					memory_read(&trial->memory->copy.view, pointer, &word);
	     pointer += WORD_SIZE) {
		enum likelihood likelihood = judge_pointer(trial, pointer);
		if (likelihood == CERTAIN)
			return true;
		if (likelihood == IMPOSSIBLE)
			continue;
		if (walk_trial_frame(trial, trial->depth + 1)->flags & FRAME_GENERATED)
			return false;
		size_t recursion = find_recursion(trial, function);
		if (!recursion)
			return settle_rivals(trial, pointer);
		if (!is_left_over(trial, recursion, extent))
			return false;
	}
	return false;
}

static bool recover(struct walk_trial *trial)
{
	struct walk_frame frame = *walk_trial_frame(trial, trial->depth);
	struct function_range function =
		walk_trial_find_function(trial, walk_trial_address_inside(&frame));
	if (!function.file || !frame.id)
		return false;
	struct frame_extent extent = walk_trial_find_extent(trial, &frame, function);
	uint64_t lowest = frame.registers.value[REGISTER_SP] + extent.below_pointer;
	if (extent.is_exact && try_pointer(trial, lowest) != IMPOSSIBLE)
		return true;
	return function.end && search_stack(trial, function, extent, lowest);
}

void frame_pointers_recover(struct walk_trial *trial)
{
	if (walk_trial_run(trial, WALK_MAX_DEPTH) || !walk_trial_depth(trial))
		return;
	trial->depth = walk_trial_depth(trial) - 1;
	if (user_frames_lacks_pointer(walk_trial_frame(trial, trial->depth)) && !recover(trial))
		trial->sample->registers.known &= ~REGISTER_BIT(REGISTER_FP);
}
