/*
 * The hooks of allocators whose functions the recorder has patched. Those that an outer call
 * encloses count no new block. They do forget old ones, which does no harm when done twice.
 */
#include "injected/agent/small_frames.h"

#include "injected/agent/hooks_patched.h"

#include <string.h>

#include "injected/agent/heap.h"
#include "injected/agent/session.h"

#define ARGUMENT_COUNT 5

typedef uint64_t real_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

#define CALL(function) ((real_function *)(function))(a, b, c, d, e)

IN_HOOK enum block_flags flags_of(const struct patch *patch)
{
	return (patch->shape.flags & SHAPE_IS_GLIBCS ? BLOCK_IS_GLIBCS : BLOCK_IS_FOREIGN) |
	       (patch->shape.flags & SHAPE_FILLS_BLOCK ? BLOCK_IS_INITIALIZED : 0);
}

/* Returns what close_call() needs. */
IN_HOOK uint64_t open_call(const uint64_t *frame)
{
	outer_call_note((struct outer_call){ .frame = frame, .return_address = frame[1] });
	return AGENT_IS_PRELOADED ? local.bytes_to_skip : 0;
}

/* Preloaded hooks further in have counted bytes that could not be picked. */
IN_HOOK void close_call(uint64_t bytes_to_skip)
{
	outer_call_clear();
	if (AGENT_IS_PRELOADED)
		local.bytes_to_skip = bytes_to_skip;
}

IN_HOOK void add_block(uint64_t block, size_t size, const struct patch *patch,
		       const uint64_t *frame, enum block_flags flags)
{
	if (flags & BLOCK_IS_FOREIGN)
		local.usable_size = (void *)patch->usable_size;
	heap_add((void *)block, size, frame, flags);
}

IN_HOOK void forget_block(uint64_t block, const struct patch *patch, enum block_flags flags)
{
	if (flags & BLOCK_IS_GLIBCS)
		heap_forget((void *)block);
	else if (patch->shape.flags &
		 SHAPE_IS_PRIVATE) /* its freed blocks may still mean something */
		heap_settle_resize(heap_take((void *)block, flags), (void *)block, false);
	else
		heap_forget_foreign((void *)block);
}

static __attribute__((noinline)) uint64_t wipe_dead_frame(uint64_t block)
{
	system_wipe_copies((void *)block);
	return block;
}

/* A hook may spill `block`, which would hide a leak. As its last call, this becomes a jump. */
IN_HOOK uint64_t hand_over(uint64_t block)
{
	return unlikely(process.settings.features & AGENT_LEAKS) ? wipe_dead_frame(block) : block;
}

IN_HOOK uint64_t allocate(PATCHED_PARAMETERS, uint64_t size, enum block_flags flags)
{
	uint32_t session = session_current();
	if (unlikely(!session) || outer_call_encloses(THIS_FRAME))
		return CALL(patch->original);
	/* Only that one has room to keep the note of a call that is interrupted. */
	if (unlikely(local.outer_call.frame))
		return patched_any_shape(a, b, c, d, e, patch);
	uint64_t opened = open_call(THIS_FRAME);
	uint64_t block = CALL(patch->original);
	if (unlikely(session_current() != session))
		return block;
	close_call(opened);
	if (sampling_skips_by(&local.direct_bytes_to_skip, size))
		return block;
	if (likely(session_enter(session)))
		add_block(block, size, patch, THIS_FRAME, flags);
	session_leave();
	return hand_over(block);
}

IN_HOOK uint64_t deallocate(PATCHED_PARAMETERS, uint64_t block, enum block_flags flags)
{
	uint32_t session = session_current();
	if (likely(session)) {
		if (likely(session_enter(session))) {
			if (AGENT_IS_PRELOADED &&
			    unlikely(range_holds(places.loader,
						 (uint64_t)__builtin_return_address(0))) &&
			    block)
				heap_notice_loaders_free((void *)block);
			forget_block(block, patch, flags);
		}
		session_leave();
	}
	return CALL(patch->original);
}

uint64_t patched_malloc(PATCHED_PARAMETERS)
{
	return allocate(a, b, c, 0, 0, patch, a, flags_of(patch));
}

static __attribute__((noinline)) uint64_t recorded_free(PATCHED_PARAMETERS)
{
	return deallocate(a, b, c, 0, 0, patch, a, flags_of(patch));
}

uint64_t patched_free(PATCHED_PARAMETERS)
{
	return heap_may_know((void *)a) ? recorded_free(a, b, c, d, e, patch)
					: CALL(patch->original);
}

/* Most calls after attaching come to these two, which have fewer arguments to keep. */
uint64_t patched_glibc_malloc(PATCHED_PARAMETERS)
{
	return allocate(a, 0, 0, 0, 0, patch, a, BLOCK_IS_GLIBCS);
}

static __attribute__((noinline)) uint64_t recorded_glibc_free(uint64_t block,
							      const struct patch *patch)
{
	return deallocate(block, 0, 0, 0, 0, patch, block, BLOCK_IS_GLIBCS);
}

uint64_t patched_glibc_free(PATCHED_PARAMETERS)
{
	return heap_may_know((void *)a) ? recorded_glibc_free(a, patch) : CALL(patch->original);
}

uint64_t patched_python_malloc(PATCHED_PARAMETERS)
{
	return allocate(a, b, 0, 0, 0, patch, b, BLOCK_IS_FOREIGN);
}

static __attribute__((noinline)) uint64_t recorded_python_free(uint64_t context, uint64_t block,
							       const struct patch *patch)
{
	return deallocate(context, block, 0, 0, 0, patch, block, BLOCK_IS_FOREIGN);
}

uint64_t patched_python_free(PATCHED_PARAMETERS)
{
	return heap_may_know((void *)b) ? recorded_python_free(a, b, patch) : CALL(patch->original);
}

/* A call of any shape, between its halves. */
struct call {
	uint32_t session;
	bool is_outermost;
	uint64_t opened;
	struct outer_call interrupted;
	uint64_t old;
	uint64_t size;
	uint64_t result_place;
	struct taken_block taken;
	struct stack_tag tag;
};

static inline uint64_t argument_at(const uint64_t *arguments, uint8_t position, uint64_t otherwise)
{
	return position ? arguments[position - 1] : otherwise;
}

IN_HOOK void begin(struct call *call, const uint64_t *arguments, const struct patch *patch,
		   struct allocator_shape shape, const uint64_t *frame)
{
	*call = (struct call){ .session = session_current(),
			       .old = argument_at(arguments, shape.block, 0),
			       .result_place = argument_at(arguments, shape.result, 0) };
	if (!call->session)
		return;
	if (__builtin_mul_overflow(argument_at(arguments, shape.size, 0),
				   argument_at(arguments, shape.count, 1), &call->size))
		call->size = SIZE_MAX;
	bool allocates = shape.size || shape.flags & SHAPE_RETURNS_TEXT;
	if (call->old && allocates)
		stack_tag_begin_move(&call->tag, call->size);
	if (call->old && heap_may_know((void *)call->old)) {
		if (session_enter(call->session) && allocates)
			call->taken = heap_take((void *)call->old, flags_of(patch));
		else if (session_current() == call->session)
			forget_block(call->old, patch, flags_of(patch));
		session_leave();
	}
	if (shape.count)
		heap_notice_calloc(&call->size, arguments[shape.size - 1], frame[1]);
	enum outer_call_relation relation = unlikely(local.outer_call.frame)
						    ? outer_call_relation_to(frame)
						    : OUTER_CALL_IS_OVER;
	if (relation == OUTER_CALL_IS_INTERRUPTED)
		call->interrupted = local.outer_call;
	call->is_outermost = relation != OUTER_CALL_IS_CALLER;
	if (call->is_outermost)
		call->opened = open_call(frame);
}

IN_HOOK void account(const struct call *call, uint64_t result, const struct patch *patch,
		     struct allocator_shape shape, const uint64_t *frame)
{
	if (!call->session || session_current() != call->session)
		return;
	if (call->is_outermost)
		close_call(call->opened);
	if (unlikely(call->interrupted.frame))
		outer_call_note(call->interrupted);
	uint64_t block = result;
	uint64_t size = call->size;
	if (shape.result)
		block = (int)result ? 0 : *(const uint64_t *)call->result_place;
	else if (shape.flags & SHAPE_RETURNS_SIZE)
		block = result >= size ? call->old : 0;
	else if (shape.flags & SHAPE_RETURNS_TEXT)
		size = block ? strlen((const char *)block) + 1 : 0;
	else if (!shape.size)
		return;
	bool is_picked = block && call->is_outermost &&
			 !sampling_skips_by(&local.direct_bytes_to_skip, size);
	if (!is_picked && !call->taken.entry.word)
		return;
	if (session_enter(call->session)) {
		heap_settle_resize(call->taken, (void *)call->old, !block && size);
		if (is_picked)
			add_block(block, size, patch, frame,
				  flags_of(patch) | (call->old ? BLOCK_IS_INITIALIZED : 0));
	}
	session_leave();
}

IN_HOOK void end(struct call *call, uint64_t result, const struct patch *patch,
		 struct allocator_shape shape, const uint64_t *frame)
{
	account(call, result, patch, shape, frame);
	stack_tag_end(&call->tag);
}

IN_HOOK uint64_t pass_on(PATCHED_PARAMETERS, struct allocator_shape shape)
{
	const uint64_t arguments[ARGUMENT_COUNT] = { a, b, c, d, e };
	struct call call;
	begin(&call, arguments, patch, shape, THIS_FRAME);
	uint64_t result = CALL(patch->original);
	end(&call, result, patch, shape, THIS_FRAME);
	return result;
}

uint64_t patched_any_shape(PATCHED_PARAMETERS)
{
	return hand_over(pass_on(a, b, c, d, e, patch, patch->shape));
}

uint64_t patched_calloc(PATCHED_PARAMETERS)
{
	return hand_over(
		pass_on(a, b, c, d, e, patch, (struct allocator_shape){ .count = 1, .size = 2 }));
}

uint64_t patched_realloc(PATCHED_PARAMETERS)
{
	return hand_over(
		pass_on(a, b, c, d, e, patch, (struct allocator_shape){ .block = 1, .size = 2 }));
}

void patched_careful(struct saved_registers *registers, const struct patch *patch,
		     const uint64_t *frame)
{
	struct call call;
	begin(&call, registers->arguments, patch, patch->shape, frame);
	saved_registers_call(registers, patch->original, frame, places.borrowed_epilogue);
	end(&call, registers->result, patch, patch->shape, frame);
}

static __attribute__((noinline)) uint64_t try_substitute(PATCHED_PARAMETERS)
{
	const uint64_t arguments[ARGUMENT_COUNT] = { a, b, c, d, e };
	struct call call;
	begin(&call, arguments, patch, patch->shape, THIS_FRAME);
	uint64_t result = call.is_outermost ? CALL(patch->substitute) : 0;
	end(&call, result, patch, patch->shape, THIS_FRAME);
	return result;
}

/* The program's unwinder may know nothing of our frames, so none is left under one that throws. */
uint64_t patched_throwing(PATCHED_PARAMETERS)
{
	return try_substitute(a, b, c, d, e, patch) ?: CALL(patch->original);
}

uint64_t patched_rounding(PATCHED_PARAMETERS)
{
	if (session_current())
		heap_expect_rounding(a, b);
	return CALL(patch->original);
}
