#include "record/frame_pointers.h"

#include "record/user_frames.h"
#include "symbols/branches.h"
#include "symbols/frame_guess.h"

#define MAX_SEARCHED_SIZE (4 << 20)
#define MAX_WALKS 4096
#define MAX_ARGUMENTS_SIZE 64 /* that a call is taken to have on the stack */
#define MAX_CHECKED_CALLS 64
/* Of stubs and tail calls between a call and the function that it led to. */
#define MAX_FOLLOWED_BRANCHES 32

enum likelihood {
	IMPOSSIBLE = 1,
	PLANTED, /* it would be where the thread starts, as any pointer to a function seems to be */
	POSSIBLE,
	CERTAIN,
};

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

struct frame_pointers {
	struct recording *recording;
	struct table extents;
	struct table calls;
	size_t walk_count; /* in this search */
	GArray *frames;	   /* of struct walk_frame, from the last walk */
};

struct search {
	struct frame_pointers *pointers;
	struct live_process *process;
	struct captured_sample *sample;
	struct live_stack *memory;
	size_t depth; /* of the frame that needs the register */
};

/* A function with call-frame information, by its addresses in its file. */
struct function_range {
	const struct image_file *file;
	uint64_t bias;
	uint64_t start;
	uint64_t end;
};

struct frame_pointers *frame_pointers_new(struct recording *recording)
{
	struct frame_pointers *pointers = g_new(struct frame_pointers, 1);
	pointers->recording = recording;
	table_init(&pointers->extents, sizeof(struct known_extent),
		   offsetof(struct known_extent, is_known));
	table_init(&pointers->calls, sizeof(struct known_call),
		   offsetof(struct known_call, likelihood));
	pointers->frames = g_array_new(false, false, sizeof(struct walk_frame));
	return pointers;
}

void frame_pointers_free(struct frame_pointers *pointers)
{
	table_deinit(&pointers->extents);
	table_deinit(&pointers->calls);
	g_array_unref(pointers->frames);
	g_free(pointers);
}

static const struct walk_frame *frame_at(const struct search *search, size_t depth)
{
	return &g_array_index(search->pointers->frames, struct walk_frame, depth);
}

static uint64_t address_inside(const struct walk_frame *frame)
{
	return frame->registers.value[REGISTER_PC] - frame->is_return;
}

/* `file` is NULL if there is none, and `end` is 0 if it has no information on this address. */
static struct function_range find_function(const struct search *search, uint64_t address)
{
	const struct mapping *mapping = address_space_find(&search->process->space, address);
	if (mapping)
		modules_load(search->pointers->recording->modules, mapping->module);
	if (!mapping || !mapping->module->file)
		return (struct function_range){ 0 };
	struct function_range function = { .file = mapping->module->file,
					   .bias = mapping_bias(mapping) };
	struct fde fde;
	if (frame_table_find(mapping->module->frame_table, address - function.bias, &fde)) {
		function.start = fde.start;
		function.end = fde.end;
	}
	return function;
}

/* 0 if it is unknown. */
static uint64_t find_target(const struct search *search, struct branch branch, uint64_t bias)
{
	uint64_t target = branch.kind == BRANCH_DIRECT ? branch.address + bias : 0;
	if (branch.kind == BRANCH_THROUGH_SLOT &&
	    !live_stack_read(search->memory, branch.address + bias, &target, sizeof(target)))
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

/* Whether code at `first` can go on to `callee` without making a call. */
static enum likelihood judge_target(const struct search *search, uint64_t first,
				    struct function_range callee)
{
	enum likelihood likelihood = IMPOSSIBLE;
	g_autoptr(GArray) targets = g_array_new(false, false, sizeof(uint64_t));
	add_once(targets, first);
	for (size_t i = 0; i < targets->len; i++) {
		uint64_t target = g_array_index(targets, uint64_t, i);
		if (target - callee.bias - callee.start < callee.end - callee.start)
			return CERTAIN;
		struct function_range function = find_function(search, target);
		if (!function.file || i >= MAX_FOLLOWED_BRANCHES) {
			likelihood = POSSIBLE;
			continue;
		}
		g_autoptr(GArray) exits = branches_leaving(function.file, target - function.bias,
							   function.start, function.end);
		for (size_t j = 0; j < exits->len; j++)
			add_once(targets,
				 find_target(search, g_array_index(exits, struct branch, j),
					     function.bias));
	}
	return likelihood;
}

static enum likelihood judge_call_afresh(const struct search *search,
					 const struct walk_frame *caller,
					 const struct walk_frame *callee)
{
	if (caller->flags & FRAME_OF_SIGNAL || !caller->is_return)
		return POSSIBLE;
	struct function_range outer = find_function(search, address_inside(caller));
	if (!outer.file)
		return POSSIBLE;
	struct branch call =
		branches_call_before(outer.file, caller->registers.value[REGISTER_PC] - outer.bias);
	if (call.kind == BRANCH_NONE)
		return IMPOSSIBLE;
	struct function_range inner = find_function(search, address_inside(callee));
	return inner.end || !inner.file
		       ? judge_target(search, find_target(search, call, outer.bias), inner)
		       : POSSIBLE;
}

static bool is_in_agent(const struct search *search, const struct walk_frame *frame)
{
	return live_process_is_in_agent(search->process, frame->registers.value[REGISTER_PC]);
}

/* Whether the frame at `depth` was called by the next. */
static enum likelihood judge_call(const struct search *search, size_t depth)
{
	const struct walk_frame *callee = frame_at(search, depth);
	const struct walk_frame *caller = frame_at(search, depth + 1);
	if (is_in_agent(search, caller) || is_in_agent(search, callee))
		return POSSIBLE;
	if (!caller->id || !callee->id)
		return judge_call_afresh(search, caller, callee);
	struct table *calls = &search->pointers->calls;
	struct known_call *call =
		table_row(calls, table_intern(calls, &(struct known_call){ .caller = caller->id,
									   .callee = callee->id }));
	if (!call->likelihood)
		call->likelihood = judge_call_afresh(search, caller, callee);
	return caller->rule.kind == RULE_ENTRY && call->likelihood != CERTAIN ? PLANTED
									      : call->likelihood;
}

static bool walk(const struct search *search, size_t max_depth)
{
	if (search->pointers->walk_count++ >= MAX_WALKS) {
		g_array_set_size(search->pointers->frames, 0);
		return false;
	}
	return user_frames_list(search->pointers->recording, search->process, search->sample,
				&search->memory->copy, max_depth, search->pointers->frames);
}

/* Walks with this frame pointer, and judges the first call that depends on it. */
static enum likelihood try_pointer(const struct search *search, uint64_t pointer)
{
	uint64_t return_address;
	if (!memory_read(&search->memory->copy.view, pointer + WORD_SIZE, &return_address) ||
	    !address_space_find(&search->process->space, return_address))
		return IMPOSSIBLE;
	registers_set(&search->sample->registers, REGISTER_FP, pointer);
	walk(search, search->depth + 2);
	return search->pointers->frames->len == search->depth + 2
		       ? judge_call(search, search->depth)
		       : IMPOSSIBLE;
}

static bool is_chain_sound(const struct search *search)
{
	if (!walk(search, WALK_MAX_DEPTH))
		return false;
	size_t end = MIN(search->pointers->frames->len - 1, search->depth + MAX_CHECKED_CALLS);
	for (size_t depth = search->depth + 1; depth < end; depth++) {
		if (judge_call(search, depth) == IMPOSSIBLE)
			return false;
	}
	return true;
}

/* The depth of the function's next frame in the last walk, or 0. */
static size_t find_recursion(const struct search *search, struct function_range function)
{
	for (size_t depth = search->depth + 1; depth < search->pointers->frames->len; depth++) {
		if (address_inside(frame_at(search, depth)) - function.bias - function.start <
		    function.end - function.start)
			return depth;
	}
	return 0;
}

/*
 * The calls that a function made before its frame grew have left frames in it. If one of those
 * called through a pointer, it looks as if the function had been called back.
 */
static bool is_left_over(const struct search *search, size_t recursion, struct frame_extent extent)
{
	const uint64_t *outer = frame_at(search, recursion)->registers.value;
	return recursion > search->depth + 1 &&
	       outer[REGISTER_FP] - outer[REGISTER_SP] <= extent.below_pointer + MAX_ARGUMENTS_SIZE;
}

/* IMPOSSIBLE unless the whole stack that this frame pointer gives makes sense. */
static enum likelihood judge_pointer(const struct search *search, uint64_t pointer)
{
	enum likelihood likelihood = try_pointer(search, pointer);
	/* The agent leaves many frames behind, and a stack is the same without them. */
	if (likelihood < POSSIBLE || is_in_agent(search, frame_at(search, search->depth + 1)) ||
	    !is_chain_sound(search))
		return IMPOSSIBLE;
	return likelihood;
}

/*
 * The last walk began with a call through a pointer, which any stale frame can have made. So it
 * holds only if no other way leads to the entry from within its frames, and gives way to one that
 * begins with a direct call.
 */
static bool settle_rivals(const struct search *search, uint64_t first)
{
	g_autoptr(GArray) chain = g_array_copy(search->pointers->frames);
	bool has_rival = false;
	uint64_t pointer = first;
	for (size_t depth = search->depth + 1; depth < chain->len; depth++) {
		const struct walk_frame *frame = &g_array_index(chain, struct walk_frame, depth);
		uint64_t own = frame->registers.value[REGISTER_SP] - 2 * WORD_SIZE;
		if (!frame->is_return || own - first >= MAX_SEARCHED_SIZE)
			break;
		for (; pointer < own; pointer += WORD_SIZE) {
			enum likelihood likelihood =
				pointer == first ? IMPOSSIBLE : judge_pointer(search, pointer);
			if (likelihood == CERTAIN)
				return true;
			has_rival |= likelihood == POSSIBLE;
		}
		pointer = own + WORD_SIZE;
	}
	registers_set(&search->sample->registers, REGISTER_FP, first);
	return !has_rival && search->pointers->walk_count <= MAX_WALKS;
}

static bool search_stack(const struct search *search, struct function_range function,
			 struct frame_extent extent, uint64_t lowest)
{
	uint64_t word;
	for (uint64_t pointer = lowest; pointer - lowest < MAX_SEARCHED_SIZE &&
					memory_read(&search->memory->copy.view, pointer, &word);
	     pointer += WORD_SIZE) {
		enum likelihood likelihood = judge_pointer(search, pointer);
		if (likelihood == CERTAIN)
			return true;
		if (likelihood == IMPOSSIBLE)
			continue;
		if (frame_at(search, search->depth + 1)->flags & FRAME_GENERATED)
			return false;
		size_t recursion = find_recursion(search, function);
		if (!recursion)
			return settle_rivals(search, pointer);
		if (!is_left_over(search, recursion, extent))
			return false;
	}
	return false;
}

static struct frame_extent find_extent(struct frame_pointers *pointers,
				       const struct walk_frame *frame,
				       struct function_range function)
{
	struct known_extent *known = table_row(
		&pointers->extents,
		table_intern(&pointers->extents, &(struct known_extent){ .location = frame->id }));
	if (!known->is_known)
		known->extent = frame_guess_extent(
			function.file, function.start, function.end,
			frame->registers.value[REGISTER_PC] - function.bias, frame->is_return);
	known->is_known = true;
	return known->extent;
}

static bool recover(const struct search *search)
{
	struct walk_frame frame = *frame_at(search, search->depth);
	struct function_range function = find_function(search, address_inside(&frame));
	if (!function.file || !frame.id)
		return false;
	struct frame_extent extent = find_extent(search->pointers, &frame, function);
	uint64_t lowest = frame.registers.value[REGISTER_SP] + extent.below_pointer;
	if (extent.is_exact && try_pointer(search, lowest) != IMPOSSIBLE)
		return true;
	return function.end && search_stack(search, function, extent, lowest);
}

void frame_pointers_recover(struct frame_pointers *pointers, struct live_process *process,
			    struct captured_sample *sample, struct live_stack *memory)
{
	struct search search = {
		.pointers = pointers, .process = process, .sample = sample, .memory = memory
	};
	pointers->walk_count = 0;
	if (walk(&search, WALK_MAX_DEPTH) || !pointers->frames->len)
		return;
	search.depth = pointers->frames->len - 1;
	if (user_frames_lacks_pointer(frame_at(&search, search.depth)) && !recover(&search))
		sample->registers.known &= ~REGISTER_BIT(REGISTER_FP);
}
