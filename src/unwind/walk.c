#include "unwind/walk.h"

/* Only signal frames may fail to move up the stack, so this bounds a walk through wrong data. */
#define MAX_SIDESTEPS 256

static void arrive(struct walk *walk, struct walk_frame *frame)
{
	walk->frame = frame;
	if (walk->runtime)
		walk->runtime(walk, frame);
}

bool walk_start(struct walk *walk)
{
	struct walk_frame *leaf = &walk->frames[0];
	leaf->is_return = false;
	walk->sidesteps = 0;
	if (!walk->host->describe(walk, leaf, false))
		return false;
	arrive(walk, leaf);
	return true;
}

static bool is_guessed(const struct walk_frame *frame)
{
	return frame->flags & FRAME_GUESSED ||
	       (!FRAME_RECORD_IS_AT_TOP && !(frame->registers.known & REGISTER_BIT(REGISTER_SP)));
}

/* A guess must lead to just after a call, or to an address that was planted in place of one. */
static bool is_believable(const struct walk_frame *caller)
{
	return caller->flags & (FRAME_FOLLOWS_CALL | FRAME_OF_SIGNAL) ||
	       caller->rule.kind == RULE_ENTRY;
}

static bool move_to(struct walk *walk, struct walk_frame *caller)
{
	const struct walk_frame *callee = walk->frame;
	bool is_guess = is_guessed(callee);
	caller->is_return = !(callee->flags & FRAME_OF_SIGNAL);
	if (!walk->host->describe(walk, caller, is_guess) || (is_guess && !is_believable(caller)))
		return false;
	walk->sidesteps +=
		caller->registers.value[REGISTER_SP] <= callee->registers.value[REGISTER_SP];
	arrive(walk, caller);
	return true;
}

static enum unwind_status apply(struct walk *walk, const struct unwind_rule *rule,
				struct registers *caller)
{
	*caller = walk->frame->registers;
	return rule->kind == RULE_FULL ? walk->host->step_full(walk, walk->frame, caller)
				       : unwind_step(rule, caller, walk->memory);
}

/* A new thread leaves clone() on a stack that has no frames yet. */
static bool is_newborn_thread(struct walk *walk)
{
	const struct walk_frame *frame = walk->frame;
	uint64_t call = registers_find_clone(&frame->registers);
	uint8_t code[CODE_CLONE_SIZE];
	return !frame->is_return && call &&
	       walk->host->read_code(walk, frame, call, code, sizeof(code)) &&
	       code_may_be_clone(code);
}

/* Some libraries start a coroutine in a function that cannot return, with 0 for its caller. */
static bool is_planted_null(const struct walk_frame *frame, const struct registers *caller)
{
	return !caller->value[REGISTER_PC] && frame->flags & FRAME_LAST_CALL;
}

/* Where the return address is a register, the kernel and start-up code clear it and the pointer. */
static bool ends_chain(const struct walk_frame *frame, const struct registers *caller)
{
	return !CALL_PUSHED_SIZE && frame->rule.kind == RULE_PLAIN && !caller->value[REGISTER_PC] &&
	       !caller->value[REGISTER_FP] &&
	       (frame->is_return ? frame->flags & FRAME_GUESSED
				 : !saved_return_slot(frame->rule.saved));
}

enum walk_status walk_step(struct walk *walk)
{
	const struct walk_frame *frame = walk->frame;
	if (frame->rule.kind == RULE_ENTRY || (CLONE_HAS_TABLE && is_newborn_thread(walk)))
		return WALK_AT_ENTRY;
	if (frame->flags & FRAME_UNREADABLE)
		return WALK_CODE_UNREADABLE;
	if (walk->sidesteps >= MAX_SIDESTEPS)
		return WALK_BAD_UNWIND_INFO;
	struct walk_frame *caller = &walk->frames[frame == walk->frames];
	enum unwind_status status = apply(walk, &frame->rule, &caller->registers);
	if (status == UNWIND_OK && is_planted_null(frame, &caller->registers))
		return WALK_AT_ENTRY;
	bool may_be_first = status == UNWIND_OK && ends_chain(frame, &caller->registers);
	if (status == UNWIND_OK && move_to(walk, caller))
		return WALK_GOES_ON;

	/* A rule that was guessed from instructions can be wrong where the frame pointer is right.
	 */
	bool is_guess = is_guessed(frame);
	if (is_guess && apply(walk, &UNWIND_FRAME_POINTER_RULE, &caller->registers) == UNWIND_OK &&
	    move_to(walk, caller))
		return WALK_GOES_ON;
	if (may_be_first || (is_guess && is_newborn_thread(walk)))
		return WALK_AT_ENTRY;
	if (status == UNWIND_UNREADABLE)
		return WALK_STACK_UNREADABLE;
	return is_guess ? WALK_NO_UNWIND_INFO : WALK_BAD_UNWIND_INFO;
}

enum walk_status walk_to_end(struct walk *walk)
{
	for (size_t depth = 0; depth < WALK_MAX_DEPTH; depth++) {
		if (!walk->host->keep(walk, walk->frame))
			return WALK_NO_ROOM;
		enum walk_status status = walk_step(walk);
		if (status != WALK_GOES_ON)
			return status;
	}
	return WALK_BAD_UNWIND_INFO;
}
