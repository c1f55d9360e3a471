/* Signals as the kernel has them, below the C library. */
#pragma once

#include <string.h>

#include "injected/agent/signal_types_x86_64.h"
#include "injected/shared/system.h"

/* What signal_stack_entry() gets back, in two registers. */
struct signal_destination {
	sighandler_t handler;
	int64_t distance;
};

struct signal_destination signal_stack_prepare(int number, struct signal_frame *frame,
					       const void *context);

void signal_return(void);

static inline long signal_change_action(int number, const struct signal_action *action,
					struct signal_action *old)
{
	return system_call(rt_sigaction, number, action, old, SIGNAL_SET_SIZE);
}

/* Not the opposite of system_can_read(), since a filter may keep us from finding out. */
static inline bool signal_is_bad_pointer(const void *pointer)
{
	return !pointer || system_call(rt_sigprocmask, -1, pointer, 0, SIGNAL_SET_SIZE) == -EFAULT;
}

static inline size_t signal_vector_size(const struct signal_frame *frame)
{
	const char *end = (const char *)(frame->context.uc_mcontext.fpregs + 1);
	const struct _fpx_sw_bytes *layout = (const struct _fpx_sw_bytes *)end - 1;
	return layout->magic1 == FP_XSTATE_MAGIC1 ? layout->extended_size : sizeof(struct _fpstate);
}

/* How far from here the kernel would have put the frame on a stack that ends at `top`. */
static inline int64_t signal_frame_distance_to(const struct signal_frame *frame, uint64_t top)
{
	uint64_t vectors = (top - signal_vector_size(frame)) & -SIGNAL_VECTOR_ALIGNMENT;
	return (int64_t)(vectors - (uint64_t)frame->context.uc_mcontext.fpregs);
}

static inline struct signal_frame *signal_frame_copy(struct signal_frame *frame, int64_t distance)
{
	char *vectors = (char *)frame->context.uc_mcontext.fpregs;
	struct signal_frame *copy = memcpy((char *)frame + distance, frame,
					   vectors + signal_vector_size(frame) - (char *)frame);
	copy->context.uc_mcontext.fpregs = (fpregset_t)(vectors + distance);
	return copy;
}

/*
 * Whether the kernel has put a frame in this readable memory. What an earlier signal left in dead
 * stack passes only if its start, middle and end are all untouched.
 */
static inline bool signal_frame_lies_in(uint64_t start, uint64_t end)
{
	uint64_t vectors = (start + SIGNAL_VECTORS_OFFSET + SIGNAL_VECTOR_ALIGNMENT - 1) &
			   -SIGNAL_VECTOR_ALIGNMENT;
	for (; vectors + sizeof(struct _fpstate) <= end; vectors += SIGNAL_VECTOR_ALIGNMENT) {
		const struct signal_frame *frame = (const void *)(vectors - SIGNAL_VECTORS_OFFSET);
		if ((uint64_t)frame->context.uc_mcontext.fpregs != vectors ||
		    frame->context.uc_link)
			continue;
		size_t size = signal_vector_size(frame);
		if (size > sizeof(struct _fpstate) && size <= end - vectors &&
		    *(const uint32_t *)(vectors + size - FP_XSTATE_MAGIC2_SIZE) == FP_XSTATE_MAGIC2)
			return true;
	}
	return false;
}

/* The instruction leaves its return address in rcx. */
static inline bool signal_follows_system_call(const ucontext_t *context)
{
	return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP];
}

/* Signals that are pending together arrive one on top of the other, before any handler has run. */
static inline const ucontext_t *signal_interrupted_context(const ucontext_t *context)
{
	for (;;) {
		const greg_t *registers = context->uc_mcontext.gregs;
		greg_t below = registers[REG_RSP] + (greg_t)offsetof(struct signal_frame, context);
		if (registers[REG_RAX] || registers[REG_RDX] != below ||
		    registers[REG_RSI] != below + SIGNAL_CONTEXT_SIZE ||
		    (uint64_t)registers[REG_RDI] - 1 >= NSIG - 1)
			return context;
		context = (const ucontext_t *)below;
	}
}

/* The kernel keeps it in the limit of a segment, where the vDSO reads it too. */
static inline uint32_t signal_current_cpu(void)
{
	uint32_t limit = 0;
	__asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7b) : "cc");
	return limit & 0xfff;
}
