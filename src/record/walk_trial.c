#include "record/walk_trial.h"

#include "record/user_frames.h"

#define MAX_CHECKED_CALLS 64
/* Of stubs and tail calls between a call and the function that it led to. */
#define MAX_FOLLOWED_BRANCHES 32

struct known_extent {
	uint64_t location;
	/* not in the key */
	bool is_known;
	struct frame_extent extent;
};

struct known_call {
	uint32_t caller; /* locations */
	uint32_t callee;
	/* not in the key */
	uint32_t likelihood; /* 0 until it is known */
};

void walk_trials_init(struct walk_trials *trials, struct recording *recording)
{
	trials->recording = recording;
	table_init(&trials->extents, sizeof(struct known_extent),
		   offsetof(struct known_extent, is_known));
	table_init(&trials->calls, sizeof(struct known_call),
		   offsetof(struct known_call, likelihood));
	trials->frames = g_array_new(false, false, sizeof(struct walk_frame));
}

void walk_trials_deinit(struct walk_trials *trials)
{
	table_deinit(&trials->extents);
	table_deinit(&trials->calls);
	g_array_unref(trials->frames);
}

struct function_range walk_trial_find_function(struct walk_trial *trial, uint64_t address)
{
	const struct mapping *mapping = address_space_find(&trial->process->space, address);
	if (mapping)
		modules_load(trial->trials->recording->modules, mapping->module);
	if (!mapping || !mapping->module->file)
		return (struct function_range){ 0 };
	struct function_range function = { .file = mapping->module->file,
					   .bias = mapping_bias(mapping) };
	const struct frame_table *table = mapping->module->frame_table;
	struct table_function listed;
	struct fde fde;
	if (function_table_find(frame_table_own(table), address - function.bias, &listed)) {
		function.start = listed.start;
		function.end = listed.end;
	} else if (frame_table_find(table, address - function.bias, &fde)) {
		function.start = fde.start;
		function.end = fde.end;
	}
	return function;
}

uint64_t walk_trial_find_target(struct walk_trial *trial, struct branch branch, uint64_t bias)
{
	uint64_t target = branch.kind == BRANCH_DIRECT ? branch.address + bias : 0;
	if (branch.kind == BRANCH_THROUGH_SLOT &&
	    !live_stack_read(trial->memory, branch.address + bias, &target, sizeof(target)))
		return 0;
	return target;
}

static void add_once(GArray *targets, uint64_t target)
{
	for (size_t i = 0; i < targets->len; i++) {
		if (g_array_index(targets, uint64_t, i) == target)
			return;
	}
	g_array_append_val(targets, target);
}

GArray *walk_trial_follow_jumps(struct walk_trial *trial, uint64_t first,
				struct function_range goal)
{
	GArray *targets = g_array_new(false, false, sizeof(uint64_t));
	add_once(targets, first);
	for (size_t i = 0; i < targets->len; i++) {
		uint64_t target = g_array_index(targets, uint64_t, i);
		if (function_range_holds(goal, target))
			break;
		struct function_range function = walk_trial_find_function(trial, target);
		if (!function.file || i >= MAX_FOLLOWED_BRANCHES) {
			add_once(targets, 0);
			continue;
		}
		g_autoptr(GArray) exits = branches_leaving(function.file, target - function.bias,
							   function.start, function.end);
		for (size_t j = 0; j < exits->len; j++)
			add_once(targets, walk_trial_find_target(
						  trial, g_array_index(exits, struct branch, j),
						  function.bias));
	}
	return targets;
}

/* Whether code at `first` can go on to `callee` without making a call. */
static enum likelihood judge_target(struct walk_trial *trial, uint64_t first,
				    struct function_range callee)
{
	enum likelihood likelihood = IMPOSSIBLE;
	g_autoptr(GArray) targets = walk_trial_follow_jumps(trial, first, callee);
	for (size_t i = 0; i < targets->len; i++) {
		uint64_t target = g_array_index(targets, uint64_t, i);
		if (function_range_holds(callee, target))
			return CERTAIN;
		likelihood = target ? likelihood : POSSIBLE;
	}
	return likelihood;
}

static enum likelihood judge_call_afresh(struct walk_trial *trial, const struct walk_frame *caller,
					 const struct walk_frame *callee)
{
	if (caller->flags & FRAME_OF_SIGNAL || !caller->is_return)
		return POSSIBLE;
	struct function_range outer =
		walk_trial_find_function(trial, walk_trial_address_inside(caller));
	if (!outer.file)
		return POSSIBLE;
	struct branch call =
		branches_call_before(outer.file, caller->registers.value[REGISTER_PC] - outer.bias);
	if (call.kind == BRANCH_NONE)
		return IMPOSSIBLE;
	struct function_range inner =
		walk_trial_find_function(trial, walk_trial_address_inside(callee));
	return inner.end || !inner.file
		       ? judge_target(trial, walk_trial_find_target(trial, call, outer.bias), inner)
		       : POSSIBLE;
}

bool walk_trial_is_in_agent(struct walk_trial *trial, const struct walk_frame *frame)
{
	return live_process_is_in_agent(trial->process, frame->registers.value[REGISTER_PC]);
}

enum likelihood walk_trial_judge_call(struct walk_trial *trial, size_t depth)
{
	const struct walk_frame *callee = walk_trial_frame(trial, depth);
	const struct walk_frame *caller = walk_trial_frame(trial, depth + 1);
	if (walk_trial_is_in_agent(trial, caller) || walk_trial_is_in_agent(trial, callee))
		return POSSIBLE;
	if (!caller->id || !callee->id)
		return judge_call_afresh(trial, caller, callee);
	struct table *calls = &trial->trials->calls;
	struct known_call *call =
		table_row(calls, table_intern(calls, &(struct known_call){ .caller = caller->id,
									   .callee = callee->id }));
	if (!call->likelihood)
		call->likelihood = judge_call_afresh(trial, caller, callee);
	return caller->rule.kind == RULE_ENTRY && call->likelihood != CERTAIN ? PLANTED
									      : call->likelihood;
}

bool walk_trial_run(struct walk_trial *trial, size_t max_depth)
{
	if (trial->walk_count++ >= WALK_TRIAL_MAX_WALKS) {
		g_array_set_size(trial->trials->frames, 0);
		return false;
	}
	return user_frames_list(trial->trials->recording, trial->process, trial->sample,
				&trial->memory->copy, max_depth, trial->trials->frames);
}

bool walk_trial_is_chain_sound(struct walk_trial *trial)
{
	if (!walk_trial_run(trial, WALK_MAX_DEPTH))
		return false;
	size_t end = MIN(walk_trial_depth(trial) - 1, trial->depth + MAX_CHECKED_CALLS);
	for (size_t depth = trial->depth + 1; depth < end; depth++) {
		if (walk_trial_judge_call(trial, depth) == IMPOSSIBLE)
			return false;
	}
	return true;
}

struct frame_extent walk_trial_find_extent(struct walk_trial *trial, const struct walk_frame *frame,
					   struct function_range function)
{
	struct table *extents = &trial->trials->extents;
	struct known_extent *known = table_row(
		extents, table_intern(extents, &(struct known_extent){ .location = frame->id }));
	if (!known->is_known)
		known->extent = frame_guess_extent(
			function.file, function.start, function.end,
			frame->registers.value[REGISTER_PC] - function.bias, frame->is_return);
	known->is_known = true;
	return known->extent;
}
