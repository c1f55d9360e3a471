/*
 * The quick way to a thread's stack. One allocation's stack is mostly the last one's, so unwinding
 * stops at the first frame that is still there, and only re-reads the words that led on from it.
 * Where a loop takes turns among several stacks, shortcuts save the unwinding up to that frame too.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct stack_memo {
	struct known_frame *frames; /* from the outermost, after a sentinel */
	struct stack_word *words;
	struct new_frame *new_frames;
	struct shortcut *shortcuts;
	uint32_t last_node;
	uint32_t era; /* shortcuts of earlier ones are void */
	size_t depth;
	size_t capacity;
};

struct thread;

/* The node of the stack that called the function whose THIS_FRAME is `frame`. */
uint32_t stack_memo_find(struct thread *thread, const uint64_t *frame);

static inline void stack_memo_forget(struct stack_memo *memo)
{
	memo->depth = 0;
	memo->era++;
}
