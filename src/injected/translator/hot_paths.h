/*
 * Code that has run a few thousand times is translated again, along the way that it mostly takes.
 * Such a hot path is a row of pieces. Each is a copy of a trace up to its most used exit, with that
 * branch turned round, so the usual way has no jump and no counter. Paths that lead to each other
 * are written one after the other. The path of a short loop runs through several laps.
 *
 * A piece is a struct trace of its own with the id of its original, so exits, links and the signal
 * handler treat it as any other. What ran before it on the path is not counted yet. The piece names
 * that as `path`, a counter which stands for all the earlier exits, and as `ahead`, their
 * instructions. A counter of the piece's has `path` as its parent in the log, from which the
 * recorder counts the earlier exits too (count/costs.h). The dispatcher raises `path` itself.
 *
 * A path also runs through a whole call, if the callee is not running yet and mostly returns
 * without a call or a loop. Its cost is then known beforehand, and it needs no frame. Pieces inside
 * the callee name the call as `open_call`. Whatever leaves one of them, be it a stub or the
 * dispatcher, first makes up for the call: it counts the arc and opens the frame. So their `path`
 * and `ahead` start at the callee's entry. The return is not even checked if the callee has written
 * neither to memory nor to the stack pointer.
 *
 * Links lead to the original trace, whose `hot` tells where to enter. A path is dropped as soon as
 * one of its originals becomes invalid. There are none while threads take turns, nor in code
 * that can change without a system call. While there are events, none runs through a call
 * or a second lap, unless it is bare.
 */
#pragma once

#include "injected/translator/link.h"
#include "injected/translator/thread.h"

/*
 * A link that one thread has taken this often comes to the dispatcher once. Making a path costs
 * about what 10,000 runs of it save.
 */
#define HOT_RUNS 16000

bool hot_paths_may_start_at(const struct trace *trace);

/* Takes the lock. Makes the paths that are due when the thread is about to take the link. */
void hot_paths_notice(const struct thread_state *thread, struct link *link);

/* With the lock held. Drops those that have a copy of the trace. */
void hot_paths_drop(struct trace *trace);
