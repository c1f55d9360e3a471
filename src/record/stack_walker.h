/* Joins a sample's frames in the kernel and in user space, and enters the stack into the profile.
 */
#pragma once

#include "record/captured_sample.h"
#include "recording/recording.h"

struct stack_walker;
struct stack_walker *stack_walker_new(struct recording *recording);
void stack_walker_free(struct stack_walker *walker);

/* Returns the stack's id, and sets `*cut` to CUT_NONE if it is complete. */
uint32_t stack_walker_walk(struct stack_walker *walker, struct live_process *process,
			   struct captured_sample *sample, enum cut_reason *cut);

/* The same, with a stack that lies elsewhere than in the sample. */
uint32_t stack_walker_walk_in(struct stack_walker *walker, struct live_process *process,
			      const struct captured_sample *sample, struct stack_copy *stack,
			      enum cut_reason *cut);

/* The function of a kernel frame, from 0 for the innermost. Only the bpf capture knows it at once.
 */
const char *stack_walker_kernel_name(struct stack_walker *walker,
				     const struct captured_sample *sample, size_t depth);

/* Whether an idle CPU was at work for an interrupt. */
bool stack_walker_is_in_interrupt(struct stack_walker *walker,
				  const struct captured_sample *sample);
