#include "injected/translator/frames.h"

#include "injected/translator/context.h"
#include "injected/translator/link.h"
#include "injected/translator/recorder.h"
#include "injected/translator/suspended_stacks.h"

/* A function is taken to have a frame this large only with other evidence. */
#define MAX_LIKELY_FRAME (1 << 20)
#define MAX_PUSHED_BEFORE_RETURN 4096

static int64_t *events_of(const struct area *area, const struct frame_state *frame)
{
	return (int64_t *)(area->frame_events + 3 * (uint64_t)frame);
}

static void charge(struct thread_state *thread, const struct frame_state *frame)
{
	if (thread->is_bare)
		return;
	*thread_counter(thread, frame->arc + ARC_COST) += thread->area->total - frame->total;
	--*thread_counter(thread, frame->depth);
	for (size_t i = 0; i < recorder.event_slots; i++)
		thread_counter(thread, frame->arc + ARC_EVENTS)[i] +=
			thread->area->events[i] - events_of(thread->area, frame)[i];
}

static void start_cost(struct area *area, struct frame_state *frame)
{
	frame->total = area->total;
	for (size_t i = 0; i < recorder.event_slots; i++)
		events_of(area, frame)[i] = area->events[i];
}

static void set_top(struct thread_state *thread, struct frame_state *top)
{
	thread->area->top = top;
	if (recorder.keeps_contexts && !thread->is_bare)
		context_switch(thread, top >= thread->area->root ? top->context : NO_CONTEXT);
}

size_t frames_suspend(struct thread_state *thread)
{
	struct area *area = thread->area;
	size_t count = area->top + 1 - area->root;
	set_top(thread, area->root - 1);
	for (size_t i = 0; i < count; i++)
		charge(thread, &area->root[i]);
	return count;
}

/* One that returns to code of the other side comes to the dispatcher instead. */
static void change_host(struct frame_state *frame)
{
	if (frame->return_address & FRAME_IS_SPECIAL)
		return;
	frame->host = (uint64_t)code_cache.routines[ROUTINE_RETURNED];
	frame->kind &= ~FRAME_IS_COLD;
}

/* Gives a frame of bare code what it lacks. Those below it are complete and counted. */
static void complete(struct thread_state *thread, struct frame_state *frame)
{
	bool is_recursive = *thread_counter(thread, frame->depth);
	frame->arc -= ARC_IS_BARE;
	frame->context = NO_CONTEXT;
	if (frame->kind & FRAME_IS_ROOT) {
		if (recorder.keeps_contexts && frame->host)
			frame->context = context_of_root((const struct trace *)frame->host);
		return;
	}
	if (recorder.keeps_contexts) {
		struct call call = { 0 };
		call.exit = link_call_of_arc(frame->arc, &call.target);
		frame->context = context_of_call(frame[-1].context, &call, is_recursive);
	}
	frame->arc += is_recursive ? arc_recursive_part() : 0;
}

/* For a new frame, or one that has waited. */
static void take_up(struct thread_state *thread, struct frame_state *frame)
{
	if (!thread->is_bare && frame->arc & ARC_IS_BARE)
		complete(thread, frame);
	start_cost(thread->area, frame);
	if (!thread->is_bare)
		++*thread_counter(thread, frame->depth);
}

void frames_resume(struct thread_state *thread, const struct frame_state *frames, size_t count)
{
	struct area *area = thread->area;
	for (size_t i = 0; i < count; i++) {
		area->root[i] = frames[i];
		if ((frames[i].arc & ARC_IS_BARE) != thread->is_bare)
			change_host(&area->root[i]);
		take_up(thread, &area->root[i]);
	}
	set_top(thread, area->root + count - 1);
}

void frames_list_callers(const struct thread_state *thread, uint64_t *callers, uint64_t *sps,
			 size_t count)
{
	const struct area *area = thread->area;
	for (const struct frame_state *frame = area->top; count && frame > area->root; frame--) {
		if (frame->kind & FRAME_IS_TAIL)
			continue;
		*callers++ = frames_return_address(frame);
		if (sps)
			*sps++ = frame->sp;
		count--;
	}
}

void frames_begin(struct thread_state *thread, uint64_t sp, const struct trace *at)
{
	struct frame_state *root = thread->area->top + 1;
	*root = (struct frame_state){
		.sp = sp,
		.return_address = FRAME_IS_SPECIAL,
		.host = (uint64_t)at,
		.arc = offsetof(struct area, unused_arc) | ARC_IS_BARE,
		.depth = at ? link_depth_counter(at) : offsetof(struct area, unused_arc),
		.kind = FRAME_IS_ROOT,
	};
	take_up(thread, root);
	set_top(thread, root);
}

void frames_close(struct thread_state *thread)
{
	const struct frame_state *frame = thread->area->top;
	const struct trace *watched =
		frame->kind & FRAME_IS_WATCHED ? (const struct trace *)frame->host : NULL;
	set_top(thread, thread->area->top - 1);
	charge(thread, frame);
	if (watched && watched->function.flags & FUNCTION_TOGGLES)
		thread_toggle_collection(thread);
	if (watched && watched->function.flags & FUNCTION_MARK_AFTER)
		recorder_ask(COUNT_MARK_AFTER, watched->id, NULL, NULL);
}

static void close_down_to(struct thread_state *thread, size_t index)
{
	while (thread->area->top > thread->area->root + index)
		frames_close(thread);
}

/* Calls that never return would pile up for ever. */
static void drop_outer_frames(struct thread_state *thread)
{
	static bool has_warned;
	if (!has_warned)
		recorder_report_loss(
			"over 4 million calls are open at once, so the inclusive costs of the outer ones are too low",
			0);
	has_warned = true;
	size_t count = frames_suspend(thread);
	struct frame_state *kept = thread->area->root + count / 2;
	*kept = *thread->area->root;
	for (size_t i = 1; i < count - count / 2; i++)
		kept[i].return_address |= FRAME_IS_SPECIAL;
	frames_resume(thread, kept, count - count / 2);
}

static void enter_watched(struct thread_state *thread, const struct trace *function)
{
	unsigned flags = function->function.flags;
	if (flags & FUNCTION_MARK_BEFORE)
		recorder_ask(COUNT_MARK_BEFORE, function->id, NULL, NULL);
	else if (flags & FUNCTION_ZERO_BEFORE)
		recorder_ask(COUNT_ZERO, function->id, NULL, NULL);
	if (flags & FUNCTION_TOGGLES)
		thread_toggle_collection(thread);
}

/* A jump back to a function that jumped here is a loop, and must not pile up frames. */
static bool goes_back(struct thread_state *thread, const struct call *call, uint32_t depth)
{
	const struct frame_state *frame = thread->area->top;
	while (frame->depth != depth && frame->kind & FRAME_IS_TAIL)
		frame--;
	if (frame->depth != depth)
		return false;
	if (!thread->is_bare)
		++*thread_counter(thread, call->arc + arc_recursive_part() + ARC_CALLS);
	close_down_to(thread, frame - thread->area->root);
	return true;
}

static bool is_running(const struct thread_state *thread, uint32_t depth)
{
	if (!thread->is_bare)
		return *thread_counter(thread, depth);
	const struct frame_state *frame = thread->area->top;
	while (frame >= thread->area->root && frame->depth != depth)
		frame--;
	return frame >= thread->area->root;
}

/* All but the arc and the context. */
static struct frame_state describe(const struct thread_state *thread, const struct call *call,
				   uint32_t depth, bool is_watched)
{
	const struct frame_state *caller = thread->area->top;
	bool is_cold = !thread->is_bare && !exit_trace(call->exit)->head;
	struct frame_state frame = {
		.sp = call->is_tail ? caller->sp : thread->registers[RSP],
		.return_address = call->is_tail ? caller->return_address : exit_next_pc(call->exit),
		.host = call->is_tail ? caller->host : (uint64_t)code_at(call->continuation),
		.depth = depth,
		.kind = (call->is_tail ? FRAME_IS_TAIL : 0) | (is_cold ? FRAME_IS_COLD : 0) |
			(is_watched ? FRAME_IS_WATCHED : 0) |
			(call->is_resolver ? FRAME_IS_RESOLVER : 0),
	};
	if (is_watched || call->is_resolver)
		frame.host = is_watched ? (uint64_t)call->target : (uint64_t)call->exit;
	if (is_watched || call->is_resolver || (!call->is_tail && !call->continuation))
		frame.return_address |= FRAME_IS_SPECIAL;
	return frame;
}

void frames_open(struct thread_state *thread, const struct call *call)
{
	const struct function_place *function = &call->target->function;
	uint32_t depth = link_depth_counter(call->target);
	bool is_watched = function->flags & FUNCTION_IS_WATCHED && function->is_entry &&
			  !call->is_resolver && !is_running(thread, depth);
	if (is_watched)
		enter_watched(thread, call->target);
	bool is_recursive = !thread->is_bare && *thread_counter(thread, depth);
	/* Translated code looks for the context first too, so it must be there in any case. */
	uint32_t context = recorder.keeps_contexts && !thread->is_bare
				   ? context_of_call(thread->area->top->context, call, is_recursive)
				   : NO_CONTEXT;
	if (call->is_tail && (is_recursive || thread->is_bare) && !call->is_resolver &&
	    goes_back(thread, call, depth))
		return;
	if (thread->area->top >= area_frame_limit(thread->area))
		drop_outer_frames(thread);

	struct frame_state *frame = thread->area->top + 1;
	*frame = describe(thread, call, depth, is_watched);
	frame->arc = call->arc + (is_recursive ? arc_recursive_part() : 0);
	frame->context = context;
	if (thread->is_bare)
		frame->arc |= ARC_IS_BARE;
	else
		++*thread_counter(thread, frame->arc + ARC_CALLS);
	take_up(thread, frame);
	set_top(thread, frame);
}

bool frames_return(struct thread_state *thread, uint64_t sp, uint64_t target)
{
	const struct frame_state *frame = thread->area->top;
	if (frame->sp != sp || frames_return_address(frame) != target)
		return false;
	while (frame->kind & FRAME_IS_TAIL)
		frame--;
	if (frame->kind & FRAME_IS_ROOT)
		return false;
	close_down_to(thread, frame - 1 - thread->area->root);
	return true;
}

/* The innermost of the frames that a stack pointer leaves open. */
static size_t survivor_at(const struct frame_state *frames, size_t count, uint64_t sp)
{
	size_t index = count - 1;
	while (index && frames[index].sp < sp)
		index--;
	return index;
}

/* Whether the stack pointer is just where it was when one of the calls was made. */
static bool is_after_call(const struct frame_state *frames, size_t count, uint64_t sp)
{
	size_t callee = survivor_at(frames, count, sp) + 1;
	return callee < count && !(frames[callee].kind & FRAME_IS_TAIL) &&
	       frames[callee].sp + sizeof(uint64_t) == sp;
}

static bool is_in_function(const struct frame_state *frames, size_t count, uint64_t sp,
			   const struct trace *at)
{
	const struct frame_state *survivor = &frames[survivor_at(frames, count, sp)];
	return at && survivor->sp >= sp && survivor->depth == *at->function.depth;
}

struct landing {
	uint64_t sp;
	const struct trace *at;
};

static bool continues_suspended(const struct suspended_stack *stack, const void *context)
{
	const struct landing *landing = context;
	if (stack->low == landing->sp || is_after_call(stack->frames, stack->count, landing->sp))
		return true;
	return landing->at && !landing->at->function.is_entry &&
	       is_in_function(stack->frames, stack->count, landing->sp, landing->at);
}

static void leave_stack(struct thread_state *thread)
{
	uint64_t low = thread->area->top->sp;
	size_t count = frames_suspend(thread);
	if (count > 1 && !thread->is_in_handler)
		suspended_stacks_add(thread->area->root, count, low, false);
	thread->is_in_handler = false;
}

static bool stays_on_stack(const struct area *area, uint64_t sp, const struct trace *at)
{
	size_t count = area->top + 1 - area->root;
	const struct frame_state *survivor = &area->root[survivor_at(area->root, count, sp)];
	if (sp == area->top->sp)
		return true;
	/* No exception and no longjmp comes to the start of a function, but a new coroutine does.
	 */
	if ((at && at->function.is_entry) || survivor->sp < sp)
		return false;
	return survivor->sp - sp <
		       (sp < area->top->sp ? MAX_PUSHED_BEFORE_RETURN : MAX_LIKELY_FRAME) ||
	       is_in_function(area->root, count, sp, at);
}

void frames_move(struct thread_state *thread, uint64_t sp)
{
	struct area *area = thread->area;
	uint64_t distance = sp - sizeof(uint64_t) - area->top->sp;
	for (struct frame_state *frame = area->root; frame <= area->top; frame++)
		frame->sp += distance;
}

void frames_unwind(struct thread_state *thread, uint64_t sp)
{
	struct area *area = thread->area;
	close_down_to(thread, survivor_at(area->root, area->top + 1 - area->root, sp));
}

/* The innermost call returns in another place, and its caller's return address has come along. */
static bool has_moved(const struct area *area, uint64_t sp, const struct trace *at)
{
	const struct frame_state *frame = area->top;
	if (!at || frames_return_address(frame) != at->pc)
		return false;
	while (frame->kind & FRAME_IS_TAIL)
		frame--;
	if (frame == area->root || --frame == area->root)
		return false;
	uint64_t slot = frame->sp + (sp - sizeof(uint64_t) - area->top->sp);
	return memory_is_readable(slot, sizeof(uint64_t)) &&
	       *(const uint64_t *)slot == frames_return_address(frame);
}

static void resume_suspended(struct thread_state *thread, const struct suspended_stack *suspended)
{
	leave_stack(thread);
	frames_resume(thread, suspended->frames, suspended->count);
	thread->is_in_handler = suspended->is_in_handler;
	suspended_stacks_release(suspended);
}

static bool was_interrupted_at(const struct suspended_stack *stack, const void *sp)
{
	return stack->low == *(const uint64_t *)sp;
}

/*
 * No instruction has made this call, so it has no arc. As a root it would cut the goroutine off
 * from its callers, which it returns to if it recovers.
 */
static bool start_panic(struct thread_state *thread, uint64_t sp, const struct trace *at)
{
	uint64_t interrupted_sp = sp + sizeof(uint64_t);
	struct suspended_stack suspended;
	if (!at || !(at->function.flags & FUNCTION_STARTS_PANIC) || !at->function.is_entry ||
	    !suspended_stacks_take(interrupted_sp, was_interrupted_at, &interrupted_sp, &suspended))
		return false;
	resume_suspended(thread, &suspended);
	frames_begin(thread, sp, at);
	return true;
}

void frames_land(struct thread_state *thread, const struct trace *at)
{
	uint64_t sp = thread->registers[RSP];
	struct area *area = thread->area;
	struct suspended_stack suspended;
	if (start_panic(thread, sp, at))
		return;
	if (is_after_call(area->root, area->top + 1 - area->root, sp)) {
		/* Nothing is surer than that. */
	} else if (suspended_stacks_take(sp, continues_suspended, &(struct landing){ sp, at },
					 &suspended)) {
		resume_suspended(thread, &suspended);
		/* A signal can come just after a switch of stacks, which ends none of the calls. */
		if (suspended.low == sp)
			return;
	} else if (has_moved(area, sp, at)) {
		frames_move(thread, sp);
	} else if (!stays_on_stack(area, sp, at)) {
		bool has_handler_returned =
			thread->is_in_handler && sp == area->root->sp + sizeof(uint64_t);
		leave_stack(thread);
		frames_begin(thread, sp, at);
		thread->is_in_handler = has_handler_returned;
	}
	frames_unwind(thread, sp);
}

void frames_enter_handler(struct thread_state *thread, uint64_t sp)
{
	size_t count = frames_suspend(thread);
	suspended_stacks_add(thread->area->root, count, sp, thread->is_in_handler);
	thread->is_in_handler = true;
	frames_begin(thread, thread->registers[RSP], thread_trace(thread));
}
