/*
 * Words on a thread's stack that tell a search for leaks what the thread is in the middle of. A tag
 * is its own address, with the bits of its kind flipped, so no copy of it counts. Its value is the
 * next word. The recorder needs nothing but the stack to find them. Assembly includes this too.
 */
#pragma once

/* At the top of a stack of the agent's. The value is the stack pointer that was left. */
#define STACK_TAG_SWITCH 0x5ac3e19d00000000

/* In a hook whose call moves memory, which meanwhile is in no table. The value is its size. */
#define STACK_TAG_MOVE 0x6b71d2e700000000

#ifndef __ASSEMBLER__
#include <stdint.h>

struct stack_tag {
	volatile uint64_t word;
	volatile uint64_t value;
};

static inline void stack_tag_begin_move(struct stack_tag *tag, uint64_t size)
{
	tag->value = size;
	tag->word = (uint64_t)tag ^ STACK_TAG_MOVE;
}

static inline void stack_tag_end(struct stack_tag *tag)
{
	tag->word = 0;
}
#endif
