/* The part of signal_types.h that is particular to AArch64. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#define SIGNAL_PC_FIELD uc_mcontext.pc
#define SIGNAL_SP_FIELD uc_mcontext.sp

/*
 * The context ends in a list of records, of which the first has the vector registers. Those of SVE
 * and SME may not fit, and then go on past its end. A copy of x29 and x30 comes last.
 */
struct signal_frame {
	siginfo_t signal;
	ucontext_t context;
};

#define SIGNAL_FRAME_RECORD_SIZE 16
#define SIGNAL_MIN_FRAME_SIZE (sizeof(struct signal_frame) + SIGNAL_FRAME_RECORD_SIZE)
#define SIGNAL_MAX_FRAME_SIZE (256 << 10)
#define SIGNAL_MIN_STACK_SIZE 5120

/* The head of that first record, as one word. */
#define SIGNAL_VECTORS_MARK ((uint64_t)sizeof(struct fpsimd_context) << 32 | FPSIMD_MAGIC)

/* Whether this much of a copy from `address` looks like the kernel's work. */
#define SIGNAL_CONTEXT_START_SIZE (offsetof(ucontext_t, uc_mcontext.__reserved) + sizeof(uint64_t))
static inline bool signal_context_is_at(const ucontext_t *copy, uint64_t address)
{
	uint64_t mark;
	__builtin_memcpy(&mark, copy->uc_mcontext.__reserved, sizeof(mark));
	return !(address % _Alignof(ucontext_t)) && mark == SIGNAL_VECTORS_MARK && !copy->uc_link;
}
