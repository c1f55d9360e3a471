#include "injected/agent/small_frames.h"

#include "injected/agent/outer_call.h"

#include "injected/agent/signal_x86_64.h"

#define MAX_ALLOCATOR_STACK (128 << 10)

static inline bool is_readable(uint64_t address, const uint64_t *frame)
{
	const struct thread *thread = thread_is_current() ? local.thread : NULL;
	return page_start(address) == page_start((uint64_t)frame) ||
	       (thread && range_holds(thread->stack, address)) || system_can_read(address);
}

/* Stacks of coroutines and of handlers may lie close together, with guard pages between them. */
static inline bool is_one_run_of_calls(const uint64_t *frame, uint64_t outer)
{
	if (outer - (uint64_t)frame < SIGNAL_MIN_FRAME_SIZE)
		return true;
	for (uint64_t page = page_end((uint64_t)(frame + 1)); page < page_start(outer);
	     page += PAGE_SIZE) {
		if (!is_readable(page, frame))
			return false;
	}
	return !signal_frame_lies_in((uint64_t)frame, outer);
}

/* Once a call has been left, its return address soon goes. */
enum outer_call_relation outer_call_relation_to(const uint64_t *frame)
{
	uint64_t outer = (uint64_t)(local.outer_call.frame + 1);
	if ((uint64_t)(frame + 1) - outer <= MAX_ALLOCATOR_STACK || !is_readable(outer, frame) ||
	    *(const uint64_t *)outer != local.outer_call.return_address)
		return OUTER_CALL_IS_OVER;
	return outer - (uint64_t)frame <= MAX_ALLOCATOR_STACK && is_one_run_of_calls(frame, outer)
		       ? OUTER_CALL_IS_CALLER
		       : OUTER_CALL_IS_INTERRUPTED;
}
