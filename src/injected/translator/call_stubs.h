/*
 * The code that opens and closes the frames of ordinary calls; see frames.h. It needs the lock.
 *
 * A stub makes a real call, so that the processor predicts the return, and then swaps our return
 * address for the program's. Ours is kept in the frame as its `host`. Code that has not got hot
 * returns through a shared routine, which closes the frame. A hot path's call has a frame that
 * "closes itself": the code at its host does that, and knows all the counters' places. A hot return
 * then only has to check the frame and to go there.
 *
 * A way out to the dispatcher comes before anything is counted, or takes it back.
 */
#pragma once

#include "injected/translator/link.h"

/* These two do nothing for the flags unless the target needs them. */
void call_stubs_save_state(const struct trace *target);
void call_stubs_restore_state(const struct trace *target);

/* For an indirect exit, these find rcx, rax and the flags saved. They leave all restored. */
void call_stubs_call(struct link *link);
void call_stubs_tail_call(const struct link *link);

/* Makes up for the inlined call that `link` leaves. The state is saved before and after. */
void call_stubs_late_call(struct link *call, const struct link *link);

/* With the target in rcx and the state saved. The return is counted already. */
void call_stubs_return(const struct exit *exit);

/* At the host of a frame that closes itself, with the frame in rax and the state saved. */
void call_stubs_close_frame(const struct link *call);
