/*
 * A patched function is also entered by its allocator's own calls, and only the outermost counts.
 * So a hook notes its frame for the time of the real call. The note alone proves nothing about a
 * later call: that may come from a signal's handler or another coroutine, or after a jump or an
 * exception has left the noted call for good. The stack between the two frames tells which.
 */
#pragma once

#include "injected/agent/thread.h"

enum outer_call_relation {
	OUTER_CALL_IS_OVER,
	OUTER_CALL_IS_CALLER,
	OUTER_CALL_IS_INTERRUPTED,
};

/* There must be a note. `frame` is a hook's THIS_FRAME, here and below. */
enum outer_call_relation outer_call_relation_to(const uint64_t *frame);

/* Whether a patched function of an allocator has made this call. */
static inline bool outer_call_encloses(const uint64_t *frame)
{
	return unlikely(local.outer_call.frame) &&
	       outer_call_relation_to(frame) == OUTER_CALL_IS_CALLER;
}

/* A handler that allocates between the first two stores leaves its own return address. */
static inline void outer_call_note(struct outer_call call)
{
	volatile struct outer_call *note = &local.outer_call;
	note->return_address = call.return_address;
	note->frame = call.frame;
	note->return_address = call.return_address;
}

static inline void outer_call_clear(void)
{
	((volatile struct outer_call *)&local.outer_call)->frame = NULL;
}
