#include "record/leaf_callers.h"

#include "record/user_frames.h"

#define MAX_FRAME_SIZE (64 << 10)
#define MAX_FUNCTION_SIZE (256 << 10)
#define MAX_KNOWN (1 << 16)
#define MAX_WAYS 4

/* A function that a call can have led to, and that calls the leaf. */
struct way {
	uint64_t start;
	uint64_t return_address; /* of its first such call */
	bool has_other_calls;
};

struct known_ways {
	uint64_t space_version;
	uint64_t outer_return;
	uint64_t leaf;
	/* not in the key */
	bool is_known;
	size_t count;
	struct way ways[MAX_WAYS];
};

void leaf_callers_init(struct leaf_callers *callers)
{
	table_init(&callers->known, sizeof(struct known_ways),
		   offsetof(struct known_ways, is_known));
}

void leaf_callers_deinit(struct leaf_callers *callers)
{
	table_deinit(&callers->known);
}

/* 0 if there is no call, or its target is unknown. */
static uint64_t find_target_before(struct walk_trial *trial, struct function_range function,
				   uint64_t return_address)
{
	return walk_trial_find_target(
		trial, branches_call_before(function.file, return_address - function.bias),
		function.bias);
}

/* All instructions have one size where there is a link register. */
static struct way find_way(struct walk_trial *trial, struct function_range function,
			   struct function_range leaf)
{
	struct way way = { .start = function.start + function.bias };
	uint64_t size = function.end - function.start;
	for (uint64_t offset = CODE_CALL_MAX_SIZE; offset <= size && size <= MAX_FUNCTION_SIZE;
	     offset += CODE_CALL_MAX_SIZE) {
		uint64_t target = find_target_before(trial, function, way.start + offset);
		if (!target || walk_trial_judge_target(trial, target, leaf) != CERTAIN)
			continue;
		way.has_other_calls = way.return_address;
		if (way.has_other_calls)
			break;
		way.return_address = way.start + offset;
	}
	return way;
}

static void find_ways(struct walk_trial *trial, struct function_range leaf,
		      struct known_ways *known)
{
	struct function_range outer = walk_trial_find_function(trial, known->outer_return - 1);
	uint64_t first = outer.file ? find_target_before(trial, outer, known->outer_return) : 0;
	g_autoptr(GArray) targets = walk_trial_follow_jumps(trial, first, leaf);
	for (size_t i = 0; i < targets->len && known->count < MAX_WAYS; i++) {
		struct way way = find_way(
			trial, walk_trial_find_function(trial, g_array_index(targets, uint64_t, i)),
			leaf);
		if (way.return_address)
			known->ways[known->count++] = way;
	}
	known->is_known = true;
}

static const struct known_ways *get_ways(struct leaf_callers *callers, struct walk_trial *trial,
					 struct function_range leaf, uint64_t outer_return)
{
	if (callers->known.count > MAX_KNOWN) {
		leaf_callers_deinit(callers);
		leaf_callers_init(callers);
	}
	struct known_ways key = { .space_version = trial->process->space.version,
				  .outer_return = outer_return,
				  .leaf = leaf.start + leaf.bias };
	struct known_ways *known = table_row(&callers->known, table_intern(&callers->known, &key));
	if (!known->is_known)
		find_ways(trial, leaf, known);
	return known;
}

/* Whether the frame of a caller that is based on the frame pointer can have its record there. */
static bool can_have_record_at(struct walk_trial *trial, uint64_t record)
{
	const struct walk_frame *caller = walk_trial_frame(trial, 1);
	struct frame_extent extent = walk_trial_find_extent(
		trial, caller, walk_trial_find_function(trial, walk_trial_address_inside(caller)));
	uint64_t lowest = caller->registers.value[REGISTER_SP] + extent.below_pointer;
	return extent.is_exact ? record == lowest : record >= lowest;
}

/* Whether this caller keeps its own return address in `slot`, and the whole stack makes sense. */
static bool try_way(struct walk_trial *trial, const struct way *way, uint64_t slot)
{
	struct registers *registers = &trial->sample->registers;
	registers_set(registers, REGISTER_RETURN, way->return_address);
	walk_trial_run(trial, 2);
	if (walk_trial_depth(trial) == 2 && user_frames_lacks_pointer(walk_trial_frame(trial, 1))) {
		if (!can_have_record_at(trial, slot - WORD_SIZE))
			return false;
		registers_set(registers, REGISTER_FP, slot - WORD_SIZE);
	}
	return walk_trial_is_chain_sound(trial) && walk_trial_depth(trial) > 2 &&
	       walk_trial_return_slot(walk_trial_frame(trial, 1), walk_trial_frame(trial, 2)) ==
		       slot;
}

/* Where the caller has several such calls, its frame is shown at its start and not at a guess. */
static void blur_call(struct walk_trial *trial, const struct way *way)
{
	const struct mapping *mapping = address_space_find(&trial->process->space, way->start);
	trial->sample->blurred_return = way->return_address;
	trial->sample->blurred_location =
		sites_get(trial->trials->recording->sites, mapping, way->start, false)->location;
}

/* Returns whether the search is over. */
static bool try_slot(struct leaf_callers *callers, struct walk_trial *trial,
		     struct function_range leaf, uint64_t slot, uint64_t outer_return)
{
	const struct known_ways *known = get_ways(callers, trial, leaf, outer_return);
	struct registers before = trial->sample->registers;
	const struct way *found = NULL;
	struct registers with_found = before;
	for (size_t i = 0; i < known->count; i++) {
		bool fits = try_way(trial, &known->ways[i], slot);
		/* Two functions that the one call can have jumped to cannot be told apart. */
		if (fits && found) {
			trial->sample->registers = before;
			return true;
		}
		if (fits) {
			found = &known->ways[i];
			with_found = trial->sample->registers;
		}
		trial->sample->registers = before;
	}
	trial->sample->registers = with_found;
	if (found && found->has_other_calls)
		blur_call(trial, found);
	return found;
}

void leaf_callers_recover(struct leaf_callers *callers, struct walk_trial *trial)
{
	if (CALL_PUSHED_SIZE || walk_trial_run(trial, 1) || !walk_trial_depth(trial) ||
	    !user_frames_lacks_return(walk_trial_frame(trial, 0)))
		return;
	const uint64_t *values = trial->sample->registers.value;
	struct function_range leaf = walk_trial_find_function(trial, values[REGISTER_PC]);
	trial->depth = 0;
	uint64_t sp = values[REGISTER_SP], word;
	for (uint64_t slot = sp; leaf.end && slot - sp < MAX_FRAME_SIZE &&
				 memory_read(&trial->memory->copy.view, slot, &word);
	     slot += WORD_SIZE) {
		word = return_address_strip(word);
		if (address_space_find(&trial->process->space, word) &&
		    try_slot(callers, trial, leaf, slot, word))
			return;
	}
}
