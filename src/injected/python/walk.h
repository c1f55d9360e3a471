/*
 * The steps along a thread's Python frames, for the kernel's program, the agent and the recorder.
 * The loops are the host's, since those of BPF have to nest in a way that its verifier accepts.
 *
 * A thread is found in the interpreters' lists by its descriptor, which needs no lock, holds while
 * it has released the GIL, and is the same in every PID namespace. A sample can come between any
 * two stores of the interpreter, so the links must agree with each other before a stack counts.
 */
#pragma once

#include "injected/python/layout.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))
#define PYTHON_GENERATOR_OWNER 1
#define PYTHON_FIRST_C_OWNER 3
#define PYTHON_LAST_C_OWNER 4
#define PYTHON_MAX_THREAD_SIZE 512
#define PYTHON_POINTER_TAGS UINT64_C(7)
/*
 * A thread is given by an address from its descriptor's start up to its thread pointer. On x86-64
 * these are the same. On AArch64 the descriptor ends there, and its size differs between C
 * libraries. The next thread's lies beyond a stack.
 */
#define PYTHON_DESCRIPTOR_REACH 3072

/* The file that includes this defines it. `memory` is whatever that passes in. */
PYTHON_INLINE bool python_read(void *memory, uint64_t address, void *bytes, size_t size);

/* 0 if it cannot be read. */
PYTHON_INLINE uint64_t python_word(void *memory, uint64_t base, uint64_t offset)
{
	uint64_t word;
	return base && python_read(memory, base + offset, &word, sizeof(word)) ? word : 0;
}

/* Moves to the innermost frame of a thread's state, if that has one. */
PYTHON_INLINE void python_enter_thread(void *memory, const struct python_layout *layout,
				       struct python_walk *walk, uint64_t thread)
{
	walk->thread = thread;
	walk->frame = python_word(memory, thread, layout->thread_frame);
	walk->cframe = walk->outer_cframe = walk->has_new_frame = 0;
	if (!layout->cframe_previous)
		return;
	walk->cframe = walk->frame;
	walk->outer_cframe = python_word(memory, walk->cframe, layout->cframe_previous);
	walk->frame = python_word(memory, walk->cframe, layout->cframe_frame);
	if (!walk->frame && walk->outer_cframe) {
		walk->cframe = walk->outer_cframe;
		walk->frame = python_word(memory, walk->cframe, layout->cframe_frame);
		walk->outer_cframe = 0;
	}
}

PYTHON_INLINE bool python_is_own_state(void *memory, const struct python_layout *layout,
				       const struct python_walk *walk, uint64_t thread)
{
	uint64_t descriptor = python_word(memory, thread, layout->thread_id);
	return descriptor && walk->thread_id - descriptor <= PYTHON_DESCRIPTOR_REACH;
}

/* `hint` is a state that the thread had before, or 0. It saves a search in a long list. */
PYTHON_INLINE void python_start(void *memory, const struct python_runtime *runtime,
				struct python_walk *walk, uint64_t thread_id, uint64_t hint)
{
	const struct python_layout *layout = &runtime->layout;
	uint64_t first = python_word(memory, runtime->address, layout->runtime_interpreters);
	walk->thread_id = thread_id;
	walk->next_interpreter = first;
	walk->next_thread = walk->thread = walk->frame = walk->last_code = 0;
	walk->status = PYTHON_GOES_ON;
	walk->search_steps = 0;
	if (first && python_is_own_state(memory, layout, walk, hint) &&
	    python_word(memory, hint, layout->thread_interpreter) == first &&
	    !python_word(memory, first, layout->interpreter_next))
		python_enter_thread(memory, layout, walk, hint);
	if (walk->frame)
		walk->next_interpreter = 0;
}

/*
 * One step towards the next state of the thread that has frames. It has several where one
 * interpreter runs another, and the newer comes first.
 */
PYTHON_INLINE void python_search(void *memory, const struct python_layout *layout,
				 struct python_walk *walk)
{
	uint64_t thread = walk->next_thread;
	if (++walk->search_steps >= PYTHON_MAX_SEARCH) {
		walk->status = PYTHON_IS_BROKEN;
	} else if (thread) {
		if (python_is_own_state(memory, layout, walk, thread))
			python_enter_thread(memory, layout, walk, thread);
		walk->next_thread =
			walk->frame ? 0 : python_word(memory, thread, layout->thread_next);
	} else if (walk->next_interpreter) {
		uint64_t interpreter = walk->next_interpreter;
		walk->next_thread = python_word(memory, interpreter, layout->interpreter_threads);
		walk->next_interpreter = python_word(memory, interpreter, layout->interpreter_next);
	} else {
		walk->status = PYTHON_IS_WHOLE;
	}
}

/* Returns whether there is another. */
PYTHON_INLINE bool python_find_frame(void *memory, const struct python_layout *layout,
				     struct python_walk *walk)
{
	while (!walk->frame && walk->status == PYTHON_GOES_ON)
		python_search(memory, layout, walk);
	return walk->status == PYTHON_GOES_ON;
}

/* For a walk that has found the thread. */
PYTHON_INLINE uint64_t python_find_gil(void *memory, const struct python_runtime *runtime,
				       const struct python_walk *walk)
{
	const struct python_layout *layout = &runtime->layout;
	if (layout->runtime_gil)
		return runtime->address + layout->runtime_gil;
	return python_word(memory, python_word(memory, walk->thread, layout->thread_interpreter),
			   layout->interpreter_gil);
}

/* That lies in the thread's state. A greenlet puts one of its own, without frames, before it. */
PYTHON_INLINE bool python_is_last_cframe(void *memory, const struct python_layout *layout,
					 const struct python_walk *walk)
{
	return walk->cframe - walk->thread < PYTHON_MAX_THREAD_SIZE ||
	       python_word(memory, walk->cframe, layout->cframe_previous) - walk->thread <
		       PYTHON_MAX_THREAD_SIZE;
}

/*
 * For 3.11, where a frame that has yet to start can still lead to the caller of an earlier one. If
 * that was a generator, it has no caller by now, and so looks like the root.
 */
PYTHON_INLINE bool python_is_generator(void *memory, const struct python_layout *layout,
				       uint64_t frame)
{
	uint8_t owner = 0;
	python_read(memory, frame + layout->frame_owner + 1, &owner, sizeof(owner));
	return owner == PYTHON_GENERATOR_OWNER;
}

/* Reads `walk->frame` and moves to its caller. After a failure only python_recover() may follow. */
PYTHON_INLINE bool python_step(void *memory, const struct python_layout *layout,
			       struct python_walk *walk, struct python_link *link)
{
	uint64_t frame = walk->frame, previous;
	uint8_t owner = 0;
	if (frame % sizeof(frame) ||
	    !python_read(memory, frame + layout->frame_previous, &previous, sizeof(previous)) ||
	    (layout->frame_owner &&
	     !python_read(memory, frame + layout->frame_owner, &owner, sizeof(owner))) ||
	    owner > PYTHON_LAST_C_OWNER)
		return false;
	*link = (struct python_link){ .address = frame };
	walk->frame = previous;
	if (owner >= PYTHON_FIRST_C_OWNER) {
		link->marker = frame;
	} else {
		link->code = python_word(memory, frame, layout->frame_code) & ~PYTHON_POINTER_TAGS;
		link->instruction = python_word(memory, frame, layout->frame_instruction);
		if (!layout->code_bytecode)
			link->instruction = (uint32_t)link->instruction;
		if (layout->minor == 11 && owner)
			link->marker = walk->cframe;
		if (layout->minor == 11 && !previous && walk->has_new_frame &&
		    python_is_generator(memory, layout, frame))
			return false;
		walk->has_new_frame |= link->instruction < link->code + layout->code_bytecode;
	}
	if (!link->marker)
		return link->code && (previous || !layout->frame_owner);
	if (layout->cframe_previous) {
		walk->cframe = python_word(memory, walk->cframe, layout->cframe_previous);
		if (!walk->cframe ||
		    python_word(memory, walk->cframe, layout->cframe_frame) != previous)
			return false;
		if (!previous && !python_is_last_cframe(memory, layout, walk))
			return false;
		walk->outer_cframe = 0;
	}
	return true;
}

/* Goes on without the innermost run where that can be done. The frames so far are void. */
PYTHON_INLINE void python_recover(void *memory, const struct python_layout *layout,
				  struct python_walk *walk)
{
	if (!walk->outer_cframe)
		walk->status = PYTHON_IS_BROKEN;
	walk->cframe = walk->outer_cframe;
	walk->frame = python_word(memory, walk->cframe, layout->cframe_frame);
	walk->outer_cframe = 0;
}

/* How far into its bytecode a frame is, in bytes. */
PYTHON_INLINE int32_t python_offset(void *memory, const struct python_layout *layout,
				    const struct python_link *link)
{
	if (!layout->code_bytecode)
		return (int32_t)((uint32_t)link->instruction << (layout->minor > 9));
	uint64_t bytecode = link->code + layout->code_bytecode;
	uint32_t copy = 0;
	if (layout->frame_copy)
		python_read(memory, link->address + layout->frame_copy, &copy, sizeof(copy));
	/* The array starts with its length. */
	if (copy)
		bytecode = python_word(memory, python_word(memory, link->code, layout->code_copies),
				       (copy + UINT64_C(1)) * sizeof(bytecode));
	return (int32_t)(link->instruction - bytecode);
}
