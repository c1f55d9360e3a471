#include "record/leaf_callers.h"

#include "record/user_frames.h"
#include "symbols/symbol_table.h"

#define MAX_FRAME_SIZE (64 << 10)
#define MAX_KNOWN (1 << 16)
#define MAX_WAYS 4

/* A function that a call can have led to, and that calls the leaf. */
struct way {
	uint64_t start;
	uint64_t return_address; /* of its first such call */
	bool has_other_calls;
};

struct leaf_key {
	uint64_t space_version;
	uint64_t address;
	uint64_t leaf;
};

struct known_target {
	struct leaf_key key; /* of a call's target */
	bool is_known;
	bool leads_to_leaf;
};

struct known_ways {
	struct leaf_key key; /* of the outer return address */
	bool is_known;
	size_t count;
	struct way ways[MAX_WAYS];
};

void leaf_callers_init(struct leaf_callers *callers)
{
	table_init(&callers->known, sizeof(struct known_ways), sizeof(struct leaf_key));
	table_init(&callers->targets, sizeof(struct known_target), sizeof(struct leaf_key));
}

void leaf_callers_deinit(struct leaf_callers *callers)
{
	table_deinit(&callers->known);
	table_deinit(&callers->targets);
}

static struct leaf_key make_key(const struct walk_trial *trial, uint64_t address,
				struct function_range leaf)
{
	return (struct leaf_key){ trial->process->space.version, address, leaf.start + leaf.bias };
}

struct export_search {
	uint64_t address;
	GHashTable *names;
	bool has_namesake;
};

static void gather_export(void *context, const char *name, const GElf_Sym *symbol, bool is_dynamic)
{
	struct export_search *search = context;
	if (is_dynamic && symbol->st_value == search->address)
		g_hash_table_add(search->names, g_strdup(name));
}

static void match_export(void *context, const char *name, const GElf_Sym *symbol, bool is_dynamic)
{
	struct export_search *search = context;
	if (is_dynamic && symbol->st_value == search->address)
		search->has_namesake |= g_hash_table_contains(search->names, name);
}

/* The agent's stand-in for a function of the C library, such as syscall(), ends in a jump to it. */
static bool stands_in_for(struct walk_trial *trial, uint64_t target, struct function_range leaf)
{
	if (!live_process_is_in_agent(trial->process, target))
		return false;
	struct function_range hook = walk_trial_find_function(trial, target);
	if (!hook.file)
		return false;
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct export_search search = { .address = hook.start, .names = names };
	symbol_table_visit(hook.file, gather_export, &search);
	search.address = leaf.start;
	symbol_table_visit(leaf.file, match_export, &search);
	return search.has_namesake;
}

static bool leads_to(struct leaf_callers *callers, struct walk_trial *trial, uint64_t first,
		     struct function_range leaf)
{
	struct known_target key = { .key = make_key(trial, first, leaf) };
	struct known_target *known =
		table_row(&callers->targets, table_intern(&callers->targets, &key));
	if (known->is_known)
		return known->leads_to_leaf;
	g_autoptr(GArray) targets = walk_trial_follow_jumps(trial, first, leaf);
	for (size_t i = 0; i < targets->len && !known->leads_to_leaf; i++) {
		uint64_t target = g_array_index(targets, uint64_t, i);
		known->leads_to_leaf =
			function_range_holds(leaf, target) || stands_in_for(trial, target, leaf);
	}
	known->is_known = true;
	return known->leads_to_leaf;
}

static struct way find_way(struct leaf_callers *callers, struct walk_trial *trial,
			   struct function_range function, struct function_range leaf)
{
	struct way way = { .start = function.start + function.bias };
	if (!function.end)
		return way;
	g_autoptr(GArray) branches = branches_outward(function.file, function.start, function.end);
	for (size_t i = 0; i < branches->len && !way.has_other_calls; i++) {
		struct branch call = g_array_index(branches, struct branch, i);
		uint64_t target =
			call.is_call ? walk_trial_find_target(trial, call, function.bias) : 0;
		if (!target || !leads_to(callers, trial, target, leaf))
			continue;
		way.has_other_calls = way.return_address;
		way.return_address = way.return_address ?: call.next + function.bias;
	}
	return way;
}

static void find_ways(struct leaf_callers *callers, struct walk_trial *trial,
		      struct function_range leaf, struct known_ways *known)
{
	uint64_t outer_return = known->key.address;
	struct function_range outer = walk_trial_find_function(trial, outer_return - 1);
	known->is_known = true;
	if (!outer.file)
		return;
	uint64_t first = walk_trial_find_target(
		trial, branches_call_before(outer.file, outer_return - outer.bias), outer.bias);
	g_autoptr(GArray) targets = walk_trial_follow_jumps(trial, first, leaf);
	for (size_t i = 0; i < targets->len && known->count < MAX_WAYS; i++) {
		struct way way = find_way(
			callers, trial,
			walk_trial_find_function(trial, g_array_index(targets, uint64_t, i)), leaf);
		if (way.return_address)
			known->ways[known->count++] = way;
	}
}

static const struct known_ways *get_ways(struct leaf_callers *callers, struct walk_trial *trial,
					 struct function_range leaf, uint64_t outer_return)
{
	if (callers->known.count + callers->targets.count > MAX_KNOWN) {
		leaf_callers_deinit(callers);
		leaf_callers_init(callers);
	}
	struct known_ways key = { .key = make_key(trial, outer_return, leaf) };
	struct known_ways *known = table_row(&callers->known, table_intern(&callers->known, &key));
	if (!known->is_known)
		find_ways(callers, trial, leaf, known);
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
