/*
 * A link is one way that an exit goes, with its counters. Unless the dispatcher has to see it each
 * time, it has a stub that counts and goes on, which is written when the way is first taken.
 */
#pragma once

#include "injected/translator/trace.h"

enum link_kind {
	LINK_PLAIN,
	LINK_CALL,
	LINK_TAIL_CALL, /* a jump to another function */
};

struct link {
	uint32_t exit;
	uint32_t target;
	uint32_t counter; /* for a call, the arc, which counts the exit too if there is a stub */
	uint32_t continuation; /* where a call returns to; 0 if it has no stub */
	uint32_t stub;	       /* of an indirect exit */
	uint32_t stub_jump;    /* the displacement that leads on if the target is another */
	uint32_t next_incoming;
	uint32_t next_of_exit;
	uint8_t kind;
	bool has_stub;
	bool is_live;
};

void links_start(void);

/* Takes the lock if need be. NULL if no code can run at `pc`. */
struct link *link_get(struct exit *exit, uint64_t pc);

/* With the lock held. Makes all that lead to the trace go to the dispatcher again. */
void links_cut(struct trace *trace);

enum link_kind link_kind_between(const struct exit *exit, const struct trace *target);

/* These take the lock if need be, and give the place of a counter that no stub uses. */
uint32_t link_run_counter(const struct trace *trace, enum counter_kind kind, unsigned executed,
			  unsigned extra);
uint32_t link_arc_counter(const struct exit *exit, const struct trace *target);

/* Takes the lock if need be. The place of the count of a function's frames. */
uint32_t link_depth_counter(const struct trace *trace);

/* With the lock held. Writes a link's stub, and makes its exit use it. See stub_x86_64.c. */
void stub_attach(struct link *link);
void stub_detach(struct link *link);
