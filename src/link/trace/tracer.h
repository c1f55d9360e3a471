/*
 * All use of ptrace happens in a tracer of its own. When that ends, however it does, the kernel
 * lets go of every thread that it held, even one that never got as far as stopping.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In seconds after the recorder's death, whose other threads may have held a lock that it needs. */
#define TRACER_MAX_LIFE 2

/*
 * Runs `job` in our memory and waits for it. Where it can, the tracer is a process, which finishes
 * the job even if the recorder is killed. So the job must leave no thread behind. Fails if it did
 * not run to its end.
 */
bool tracer_run(pid_t target, void (*job)(void *context), void *context);

/* For a job: whether the recorder has died. Another may be at work by now. */
bool tracer_is_orphaned(void);

/* Whether this thread is a tracer of any recorder, and so lets go within TRACER_MAX_LIFE. */
bool tracer_is_tallys(pid_t tid);

/* For a thread that is to be a tracer: it waits by short sleeps. */
void tracer_prepare_thread(void);
