/*
 * While a thread's counts are not wanted it runs bare traces: a second translation that keeps no
 * total, no costs and no contexts, and has no probes. Bare traces link only to each other. They
 * count their exits until they are hot, in places that the recorder does not read.
 *
 * Bare code still opens and closes frames, so the callers are known when counting comes on. Such a
 * frame has only what tells a return from a longjmp, and its arc is marked with ARC_IS_BARE.
 * Changing sides suspends the frames and resumes them, which completes them (frames.h).
 *
 * A thread changes sides only in the dispatcher. The recorder brings it there by setting its area's
 * `limit` to 0, which every call tests, and so does every loop of bare code. When counting starts,
 * the recorder first clears `may_run_bare` in the log, and then waits until no area has
 * `runs_bare`. A thread sets that before it looks at the log, so one of the two sees the other, and
 * nothing that comes after the start is missed. A thread in a system call need not be waited for.
 *
 * A thread is never bare if what it does meanwhile affects later counts: when it trains the branch
 * predictor, is watched for sharing, takes turns, or advances a time-stamp counter of ours. The
 * same goes for the caches while only collection is off. It then counts into its `other_area`.
 */
#pragma once

#include "injected/translator/thread.h"

/* Whether the thread should run bare traces now. */
bool bare_is_due(const struct thread_state *thread);

void bare_enter_dispatcher(struct thread_state *thread);

/*
 * Fails if the thread is due to change sides. After it has succeeded the recorder may be waiting
 * for the thread, which must therefore neither ask it nor take a lock.
 */
bool bare_leave_dispatcher(struct thread_state *thread);
