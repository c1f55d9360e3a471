#include "record/live_stack.h"

#include "os/proc_files.h"

static bool move_window(struct memory_view *view, uint64_t address, uint64_t *word)
{
	struct live_stack *stack = (struct live_stack *)view;
	view->start = address & -LIVE_STACK_WINDOW;
	view->size =
		proc_files_read_memory(stack->tid, view->start, stack->window, LIVE_STACK_WINDOW)
			? LIVE_STACK_WINDOW
			: 0;
	view->bytes = stack->window;
	return memory_read_inside(view, address, word);
}

void live_stack_init(struct live_stack *stack, uint32_t tid)
{
	stack->copy = (struct stack_copy){ .view.read_outside = move_window,
					   .reason_if_short = CUT_WAIT_WITHOUT_STACK };
	stack->tid = tid;
}
