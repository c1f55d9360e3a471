/* The stack of a thread that stands still, read from its memory as the unwinder needs it. */
#pragma once

#include "record/stack_copy.h"

#define LIVE_STACK_WINDOW 4096

struct live_stack {
	struct stack_copy copy; /* comes first */
	uint32_t tid;
	uint8_t window[LIVE_STACK_WINDOW];
};

void live_stack_init(struct live_stack *stack, uint32_t tid);
