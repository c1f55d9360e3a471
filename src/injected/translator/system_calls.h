/* The program's system calls. Most go straight to the kernel. */
#pragma once

#include "injected/translator/thread.h"

/* The thread stands after the instruction. Returns false if a signal must be delivered first. */
bool system_calls_run(struct thread_state *thread);
