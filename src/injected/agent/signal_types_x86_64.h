/* The kernel's own types for signals, which the recorder needs too. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define SIGNAL_SET_SIZE sizeof(uint64_t)
#define SIGNAL_HAS_RESTORER 0x04000000
#define SIGNAL_RED_ZONE 128
#define SIGNAL_VECTOR_ALIGNMENT 64
#define SIGNAL_CONTEXT_SIZE 304	  /* the C library's type is longer */
#define SIGNAL_VECTORS_OFFSET 456 /* from the start of the frame */
#define SIGNAL_MIN_FRAME_SIZE (SIGNAL_VECTORS_OFFSET + sizeof(struct _fpstate))
#define SYSTEM_CALL_SIZE 2

struct signal_action {
	union {
		sighandler_t handler;
		void (*handler_with_context)(int, siginfo_t *, void *);
	};
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

/* The signal's information and then the vector registers follow. */
struct signal_frame {
	void (*restorer)(void);
	ucontext_t context;
};
