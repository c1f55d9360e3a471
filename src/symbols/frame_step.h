/* What the host's instructions do to a path: all that frame_guess.c knows of the processor. */
#pragma once

#include "symbols/frame_path.h"

#define FRAME_STEP_LOOK_BACK 8

enum step {
	STEP_PLAIN,
	STEP_PADDING,
	STEP_MAKES_ROOM, /* for the function's variables */
	STEP_CALL,
	STEP_JUMP,
	/* These end the path. A return leaves the stack pointer as it was before the instruction.
	 */
	STEP_RETURN,
	STEP_MAY_RETURN, /* by an indirect jump, which is a tail call or a switch statement */
	STEP_HALT,	 /* as code does that has nowhere to return to */
	STEP_FAIL,
};

static inline bool step_goes_on(enum step step)
{
	return step < STEP_RETURN;
}

/* Moves the path past one instruction, and forks it at a branch. */
enum step frame_step(struct path_search *search, struct path *path);

/*
 * Paths that differ in this may both visit an instruction, so that one which ran on past a call
 * that never returns does not bar the way to a true one.
 */
bool frame_step_variant(const struct path *path);

/* Whether a frame could begin with `code`. FRAME_STEP_LOOK_BACK bytes before it can be read too. */
bool frame_step_may_begin_frame(struct cursor code, uint64_t address);

/* Whether a path from a function's start to its first call has given up the way back. */
bool frame_step_has_no_caller(const struct path *path);

/*
 * Steps over an instruction, and tells whether it is a sign of alloca(), of aligning the stack, or
 * of a loop that touches each page of a large frame.
 */
bool frame_step_moves_stack_freely(struct cursor *code);
