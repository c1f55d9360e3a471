/*
 * The scratch registers of the program, as the entries in patch_entries_*.S keep them. The
 * processor's own header gives struct saved_registers, with `arguments` and `result`, and for a
 * system call saved_system_call_number(), saved_system_call_argument() and
 * saved_registers_set_verdict().
 */
#pragma once

#if defined(__x86_64__)
#include "injected/agent/saved_registers_x86_64.h"
#elif defined(__aarch64__)
#include "injected/agent/saved_registers_aarch64.h"
#endif

/*
 * Calls `function` with these registers and a copy of the first arguments above the hook's `frame`,
 * and updates them. `epilogue` is that of places.h, or 0.
 */
void saved_registers_call(struct saved_registers *registers, uint64_t function,
			  const uint64_t *frame, uint64_t epilogue);
