/*
 * The quick way to a thread's stack. One allocation's stack is mostly the last one's, so each
 * thread keeps the frames of its last stack, each with its node. It also keeps the words of memory
 * that led from frame to frame: return addresses, and saved frame pointers where a step depends on
 * them. Unwinding stops at the first frame that the memo has too. The same stack pointer and
 * address do not prove the same callers, so the words from there outwards are read again. If one
 * has changed, unwinding goes on.
 *
 * Where a loop takes turns among several stacks, shortcuts save the unwinding up to that frame too.
 * A shortcut holds the words from an innermost frame to one of the memo's, and is checked in the
 * same way. Taking one leaves the memo's frames as they are.
 *
 * A node is returned only after every word that it depends on has been read in this call. Those
 * words all lie on the thread's own stack, which stays mapped. Any other stack, and any frame
 * without a simple rule, gets the full walk of walk.h. The memo must be forgotten when its nodes or
 * the code behind its addresses may have changed. Only its thread uses it, so it has no lock.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct stack_memo {
	struct known_frame *frames; /* from the outermost, after a sentinel */
	uint64_t *paths;	    /* of their nodes */
	struct stack_word *words;
	struct new_frame *new_frames;
	struct shortcut *shortcuts;
	uint32_t *rows; /* of the shortcut that gave the last node, or NULL */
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
