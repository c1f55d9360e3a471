#include "injected/agent/small_frames.h"

#include "injected/agent/outer_call.h"

#include "injected/agent/signal_frame.h"

#define MAX_ALLOCATOR_STACK (128 << 10)

static inline bool is_readable(uint64_t address, uint64_t frame)
{
	const struct thread *thread = thread_is_current() ? local.thread : NULL;
	return page_start(address) == page_start(frame) ||
	       (thread && range_holds(thread->stack, address)) || system_can_read(address);
}

/* Stacks of coroutines and of handlers may lie close together, with guard pages between them. */
static inline bool is_one_run_of_calls(uint64_t frame, uint64_t outer)
{
	if (outer - frame < SIGNAL_MIN_FRAME_SIZE)
		return true;
	for (uint64_t page = page_end(frame + WORD_SIZE); page < page_start(outer);
	     page += PAGE_SIZE) {
		if (!is_readable(page, frame))
			return false;
	}
	return !signal_frame_lies_in(frame, outer);
}

/* Once a call has been left, its return address soon goes. */
enum outer_call_relation outer_call_relation_to(const uint64_t *hooks_frame)
{
	uint64_t frame = frame_address(hooks_frame);
	uint64_t outer = frame_address(local.outer_call.frame) + WORD_SIZE;
	if (frame + WORD_SIZE - outer <= MAX_ALLOCATOR_STACK || !is_readable(outer, frame) ||
	    *(const uint64_t *)outer != local.outer_call.return_address)
		return OUTER_CALL_IS_OVER;
	return outer - frame <= MAX_ALLOCATOR_STACK && is_one_run_of_calls(frame, outer)
		       ? OUTER_CALL_IS_CALLER
		       : OUTER_CALL_IS_INTERRUPTED;
}
