/* Holds a thread while the recorder looks at the process's memory, at a mark or at its end. */
#pragma once

#include "injected/agent/thread.h"
#include "injected/shared/mailbox.h"

/* In a task of thread_run(). For a search for leaks, it adds where the program has called us. */
void look_ask(struct thread *thread, struct question question);

/* For a process that is about to end by a call of its own. */
void look_at_exit(void);
