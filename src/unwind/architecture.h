/*
 * All that a walk knows of the processor: struct registers with REGISTER_PC, _SP and _FP, how to
 * get them from a signal or from the running code, and what a few sequences of instructions look
 * like.
 *
 * The processors differ most in where a call leaves its return address. x86-64 pushes it, so it
 * always lies just below the caller's stack pointer. AArch64 leaves it in a register, perhaps
 * signed, and a function that calls others saves it anywhere in its frame. There it is one more of
 * the callee-saved registers, which only a frame that was interrupted may still hold.
 */
#pragma once

#include "unwind/code.h"

#if defined(__x86_64__)
#include "unwind/registers_x86_64.h"
#elif defined(__aarch64__)
#include "unwind/registers_aarch64.h"
#else
#error "Tally cannot unwind on this architecture"
#endif

static inline bool registers_get(const struct registers *registers, uint64_t number,
				 uint64_t *value)
{
	if (number >= REGISTER_COUNT || !(registers->known & REGISTER_BIT(number)))
		return false;
	*value = registers->value[number];
	return true;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->value[number] = value;
	registers->known |= REGISTER_BIT(number);
}

/* `context` is the ucontext_t that a signal's handler gets. */
static inline void registers_take_from_signal(struct registers *registers, const void *context)
{
	const uint64_t *saved =
		(const uint64_t *)((const char *)context + SIGNAL_CONTEXT_REGISTERS_OFFSET);
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		registers->value[signal_context_registers[i]] = saved[i];
	registers->known = REGISTERS_ALL;
}
