/*
 * What test programs need of the processor. Its own header gives:
 * - inline_call(), a system call that goes past the C library, and raw_fork();
 * - stack_pointer(), trap() and clobber_vectors();
 * - CONTEXT_PC() and CONTEXT_VECTORS() of a signal's frame, and the kernel's MIN_SIGNAL_STACK;
 * - SPIN_WITH_REGISTER() and SPIN_WITH_VECTOR(), which keep a pointer there alone, add one to a
 *   counter, and never end;
 * - MISLEADING_TRAMPOLINE, the code of a function that calls its argument with 1. It has a frame
 *   pointer, and after the call a way out that misleads about the frame's size, as in V8.
 */
#pragma once

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#include "processor_x86_64.h"
#elif defined(__aarch64__)
#include "processor_aarch64.h"
#endif
