/*
 * The kernel's own types for signals, which the recorder needs too. The processor's header gives
 * struct signal_frame, two fields of a ucontext_t, and signal_context_is_at().
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#if defined(__x86_64__)
#include "injected/agent/signal_types_x86_64.h"
#elif defined(__aarch64__)
#include "injected/agent/signal_types_aarch64.h"
#endif

#define SIGNAL_PC(context) ((context)->SIGNAL_PC_FIELD)
#define SIGNAL_SP(context) ((context)->SIGNAL_SP_FIELD)
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define SIGNAL_SET_SIZE sizeof(uint64_t)

struct signal_action {
	union {
		sighandler_t handler;
		void (*handler_with_context)(int, siginfo_t *, void *);
	};
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static inline const struct signal_frame *signal_frame_around(const ucontext_t *context)
{
	return (const void *)((const char *)context - offsetof(struct signal_frame, context));
}
