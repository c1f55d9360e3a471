/* The part of signal_types.h that is particular to x86-64. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#define SIGNAL_VECTOR_ALIGNMENT 64
#define SIGNAL_CONTEXT_SIZE 304	  /* the C library's type is longer */
#define SIGNAL_VECTORS_OFFSET 456 /* from the start of the frame */
#define SIGNAL_MIN_FRAME_SIZE (SIGNAL_VECTORS_OFFSET + sizeof(struct _fpstate))
#define SIGNAL_MIN_STACK_SIZE 2048

#define SIGNAL_PC_FIELD uc_mcontext.gregs[REG_RIP]
#define SIGNAL_SP_FIELD uc_mcontext.gregs[REG_RSP]

/* The signal's information and then the vector registers follow. */
struct signal_frame {
	void (*restorer)(void);
	ucontext_t context;
};

/* Whether this much of a copy from `address` looks like the kernel's work. */
#define SIGNAL_CONTEXT_START_SIZE (offsetof(ucontext_t, uc_mcontext.fpregs) + sizeof(void *))
static inline bool signal_context_is_at(const ucontext_t *copy, uint64_t address)
{
	return (uint64_t)copy->uc_mcontext.fpregs ==
	       address - offsetof(struct signal_frame, context) + SIGNAL_VECTORS_OFFSET;
}
