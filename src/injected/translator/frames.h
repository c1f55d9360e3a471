/*
 * The calls that are under way, from which inclusive costs come. Each thread has a shadow stack of
 * them in its area, from `root` to `top`, where the recorder can read it. A frame notes the
 * thread's total when it opens. Closing it charges its arc with how far the total has risen since.
 *
 * Stubs and routines open and close the frames of ordinary calls: those whose return has the stack
 * pointer and the address that the top frame expects. All else comes here. A jump to another
 * function opens a tail frame, which shares its caller's return and closes with it. After an
 * exception, a longjmp or a switch of coroutines, frames_land() judges by the stack pointer which
 * frames have ended, or whether the thread is on another stack. The frames of a stack that it
 * leaves are charged and wait in suspended_stacks.h, where they cost nothing. A wrong judgement
 * spoils inclusive costs and contexts, but never the program or the count of an instruction.
 *
 * While the program runs there is always a root frame, which no return closes. A function's depth
 * counter is the number of its frames on this shadow stack. A call that finds it above 0 goes to
 * the recursive part of its arc, so that no cost counts twice for one function. FRAME_IS_SPECIAL
 * makes a return address match no real one, which sends that return to the dispatcher.
 */
#pragma once

#include "injected/translator/thread.h"

#define FRAME_IS_SPECIAL (UINT64_C(1) << 63)

enum frame_kind {
	FRAME_IS_ROOT = 1 << 1,	   /* `host` is the trace at which it began, or 0 */
	FRAME_IS_WATCHED = 1 << 2, /* `host` is the function's first trace */
	FRAME_IS_RESOLVER =
		1 << 3, /* the loader is binding a call; `host` is the exit that made it */
};

struct call {
	const struct exit *exit;
	const struct trace *target;
	uint32_t arc;
	uint32_t continuation; /* 0 if the return must come to the dispatcher */
	uint32_t site;	       /* see context.h; 0 if it has yet to be looked up */
	bool is_tail;
	bool is_resolver;
};

/* The return address of a call that is no tail call is on the program's stack. */
void frames_open(struct thread_state *thread, const struct call *call);

static inline uint64_t frames_return_address(const struct frame_state *frame)
{
	return frame->return_address & ~FRAME_IS_SPECIAL;
}

/* Fills in up to `count` return addresses, innermost first, and where they lie unless `sps` is
 * NULL. */
void frames_list_callers(const struct thread_state *thread, uint64_t *callers, uint64_t *sps,
			 size_t count);

/* Closes the innermost frame. */
void frames_close(struct thread_state *thread);

/* Opens a frame that no call has made, as the first of a stack is. `at` may be NULL. */
void frames_begin(struct thread_state *thread, uint64_t sp, const struct trace *at);

/* A return from `sp` to `target`. Returns whether it was from the innermost call. */
bool frames_return(struct thread_state *thread, uint64_t sp, uint64_t target);

/*
 * The thread has come to `at` with its stack pointer somewhere new: by an exception, a longjmp, a
 * switch of coroutines, or the end of a signal handler.
 */
void frames_land(struct thread_state *thread, const struct trace *at);

/* The stack has been copied to another place, where the innermost call returns with this `sp`. */
void frames_move(struct thread_state *thread, uint64_t sp);

/* Closes the frames that lie below `sp`. */
void frames_unwind(struct thread_state *thread, uint64_t sp);

/* Sets the frames aside for a handler that starts now. `sp` is where they were interrupted. */
void frames_enter_handler(struct thread_state *thread, uint64_t sp);

/* Charges all frames and takes them off the thread. Returns how many there are at the area's root.
 */
size_t frames_suspend(struct thread_state *thread);

/* They may have been opened by bare code while the thread now counts, or the other way round. */
void frames_resume(struct thread_state *thread, const struct frame_state *frames, size_t count);
