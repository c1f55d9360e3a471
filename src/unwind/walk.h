/*
 * The one walk from a thread's registers to its entry, for the recorder and for the agent.
 *
 * This module holds the policy: when a guessed step is believed, what is tried instead, and which
 * dead ends are really the start of a thread or a coroutine. Its host knows where code lies, caches
 * the rules, and keeps the frames. A runtime may take part too, to describe the code that it
 * generated and to add frames that exist only in its own data.
 *
 * A walk ends on any memory: each step but a few moves up the stack, and the depth is bounded. It
 * allocates nothing, takes no lock and needs no C library.
 */
#pragma once

#include "unwind/rule.h"

#define WALK_MAX_DEPTH (1 << 20)

enum frame_flags {
	FRAME_GUESSED = 1 << 0,	     /* the rule does not come from call-frame information */
	FRAME_OF_SIGNAL = 1 << 1,    /* the next frame was interrupted; it made no call */
	FRAME_FOLLOWS_CALL = 1 << 2, /* or may: it is assumed where the code cannot be read */
	FRAME_LAST_CALL = 1 << 3,    /* the call ends its function, so the callee never returns */
	FRAME_UNREADABLE = 1 << 4,   /* its code lies in a file that cannot be read */
	FRAME_GENERATED = 1 << 5,    /* the runtime must give its rule and its id */
};

struct walk_frame {
	struct registers registers;
	bool is_return; /* the PC is a return address, and not an instruction that was about to run
			 */
	/* The host fills in the rest. */
	struct unwind_rule rule;
	uint32_t flags;
	uint32_t id;
	const void *code; /* whatever the host needs to find the code again */
};

enum walk_status {
	WALK_GOES_ON,
	WALK_AT_ENTRY, /* the stack is complete */
	WALK_NO_UNWIND_INFO,
	WALK_BAD_UNWIND_INFO,
	WALK_STACK_UNREADABLE,
	WALK_CODE_UNREADABLE,
	WALK_NO_ROOM,
};

struct walk;

struct walk_host {
	/* Fails if there is no code at the frame's PC. FRAME_FOLLOWS_CALL matters only
	 * `after_guess`. */
	bool (*describe)(struct walk *walk, struct walk_frame *frame, bool after_guess);
	/* unwind_step_full() for a frame with RULE_FULL. */
	enum unwind_status (*step_full)(struct walk *walk, const struct walk_frame *frame,
					struct registers *registers);
	/* `address` lies near the frame's PC. */
	bool (*read_code)(struct walk *walk, const struct walk_frame *frame, uint64_t address,
			  uint8_t *bytes, size_t size);
	/* Gets the frames in turn, the innermost first. Fails if it has no room. */
	bool (*keep)(struct walk *walk, const struct walk_frame *frame);
};

/*
 * Sees each frame before it is kept. It may change its rule and its id, and may first have the host
 * keep frames of its own that run inside this one.
 */
typedef void walk_runtime(struct walk *walk, struct walk_frame *frame);

/* A host puts this first in a struct of its own. */
struct walk {
	const struct walk_host *host;
	walk_runtime *runtime; /* or NULL */
	struct memory_view *memory;

	struct walk_frame *frame; /* the one reached, which is one of the next two */
	struct walk_frame frames[2];
	unsigned sidesteps;
};

/* Where to put the registers before walk_start(). */
static inline struct registers *walk_first_registers(struct walk *walk)
{
	return &walk->frames[0].registers;
}

/* Fails if there is no code at their PC. */
bool walk_start(struct walk *walk);

/* Moves to the caller, without keeping a frame. At an end the frame stays as it is. */
enum walk_status walk_step(struct walk *walk);

/* Keeps this frame and all its callers. */
enum walk_status walk_to_end(struct walk *walk);
