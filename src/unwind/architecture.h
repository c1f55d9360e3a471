/*
 * All that a walk knows of the processor: struct registers with REGISTER_PC, _SP and _FP, how to
 * get them from a signal or from the running code, and what a few sequences of instructions look
 * like.
 */
#pragma once

#if defined(__x86_64__)
#include "unwind/code_x86_64.h"
#include "unwind/registers_x86_64.h"
#else
#error "Tally cannot unwind on this architecture"
#endif
