/*
 * Steps from a frame to its caller. Nearly every row of call-frame information boils down to a
 * small rule, which the caller caches by address; the few others are evaluated in full each time.
 * Nothing here allocates, locks or calls the C library, so it also runs inside the target.
 */
#pragma once

#include "unwind/architecture.h"
#include "unwind/cfi.h"
#include "unwind/memory.h"

enum unwind_rule_kind {
	RULE_NONE,	    /* the code has no call-frame information */
	RULE_PLAIN,	    /* the CFA is a register plus an offset */
	RULE_FULL,	    /* needs unwind_step_full() */
	RULE_ENTRY,	    /* a thread or coroutine starts here */
	RULE_SIGNAL_RETURN, /* the kernel's signal context lies at the stack pointer */
	RULE_MALFORMED,
	RULE_FRAME_RECORD, /* as RULE_PLAIN, but the caller's stack pointer may be above the CFA */
};

struct unwind_rule {
	int32_t cfa_offset;
	uint8_t kind;
	uint8_t cfa_register;
	/* Where each of callee_saved_registers is, in words from the CFA; 0 if it is unchanged. */
	saved_slot saved[CALLEE_SAVED_COUNT];
};

/* What holds while the frame pointer points at the function's own frame record. */
#define UNWIND_FRAME_POINTER_RULE                                                               \
	((struct unwind_rule){ .kind = FRAME_RECORD_IS_AT_TOP ? RULE_PLAIN : RULE_FRAME_RECORD, \
			       .cfa_register = REGISTER_FP,                                     \
			       .cfa_offset = 2 * WORD_SIZE,                                     \
			       .saved = FRAME_RECORD_SLOTS })

/* For a frame of this many words, in which the return address is where the call left it. */
#define UNWIND_STACK_POINTER_RULE(words)                    \
	((struct unwind_rule){ .kind = RULE_PLAIN,          \
			       .cfa_register = REGISTER_SP, \
			       .cfa_offset = (words)*WORD_SIZE })

struct unwind_rule unwind_rule_at(const struct fde *fde, uint64_t pc);

/*
 * Whether the table has overlooked that the frame changed just before `pc`, where `rule` holds by
 * its word. On AArch64, LLVM before 15 describes a prologue only at its end, and no epilogue.
 * `before` is the code that ends at `pc`; unwind_rule_lookback() says how much of it is needed.
 */
bool unwind_rule_is_stale(const struct fde *fde, uint64_t pc, const struct unwind_rule *rule,
			  const uint8_t *before);

static inline size_t unwind_rule_lookback(const struct fde *fde, uint64_t pc)
{
	return pc - fde->start > CODE_PROLOGUE_MAX_SIZE ? CODE_PROLOGUE_MAX_SIZE : pc - fde->start;
}

/*
 * Each turns `registers` into the caller's, and leaves them alone unless it gives UNWIND_OK. A
 * stack pointer that is not marked as known is the lowest that it can be.
 */
enum unwind_status unwind_step(const struct unwind_rule *rule, struct registers *registers,
			       struct memory_view *memory);
enum unwind_status unwind_step_full(const struct fde *fde, uint64_t pc, struct registers *registers,
				    struct memory_view *memory);
