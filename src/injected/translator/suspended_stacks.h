/* The frames of stacks that no thread is on: coroutines that wait, and what signals interrupted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "injected/translator/layout.h"

struct suspended_stack {
	uint64_t low; /* its stack pointer */
	struct frame_state *frames;
	uint32_t count;
	bool is_in_handler;
};

/* Copies the frames. Past a limit, some other stack is forgotten. */
void suspended_stacks_add(const struct frame_state *frames, size_t count, uint64_t low,
			  bool is_in_handler);

typedef bool suspended_stacks_test(const struct suspended_stack *stack, const void *context);

/* Removes the stack that reaches down nearest to `sp` and passes the test. It must be released. */
bool suspended_stacks_take(uint64_t sp, suspended_stacks_test *test, const void *context,
			   struct suspended_stack *stack);
void suspended_stacks_release(const struct suspended_stack *stack);

/* For fork. It comes before the lock of translation. */
void suspended_stacks_lock(void);
void suspended_stacks_unlock(void);
