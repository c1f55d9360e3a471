/*
 * A link is one way that an exit goes, with its counters. A new exit leads to its thunk, and so to
 * the dispatcher, which makes the link when that way is first taken. The link gets a stub that
 * counts, opens a frame if it is a call, and goes on to the target; then the exit's jump is patched
 * to lead to the stub. A direct exit has one link at a time, and an indirect one has a link for
 * each target that it has met. A link that the dispatcher must see each time, such as a call of a
 * watched function, gets no stub.
 *
 * Links are made and cut under the translation lock, but other threads find and run them without
 * it. So a stub and its target are complete before a jump leads there, and `is_live` is set last.
 * Each live link is on its target's `incoming` list, by which it is cut when that code changes. A
 * link and its counter are never freed: if the same trace becomes valid again, they are used again.
 *
 * The fields that name structs are references into the arena. A counter is a place, which is the
 * same offset in every thread's area, so threads share stubs and yet count without atomic
 * instructions.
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
	uint32_t runs;	  /* what tells how hot it is: the same, but for a bare call */
	uint32_t continuation; /* where a call returns to; 0 if it has no stub */
	uint32_t continuation_exit;
	uint32_t site;	    /* of a call, if there are contexts; see context.h */
	uint32_t stub;	    /* of an indirect exit */
	uint32_t expected;  /* the constant with which that compares the target */
	uint32_t onward;    /* the displacement that leads to the target, if it may change */
	uint32_t stub_jump; /* the displacement that leads on if the target is another */
	uint32_t next_incoming;
	uint32_t next_of_exit;
	uint8_t kind;
	bool has_stub;
	bool counts_down;   /* its stub comes to the dispatcher when it gets hot */
	bool mostly_recurs; /* as far as is known */
	bool is_live;
};

/* Whether `runs` is an arc, with recursive calls apart. */
static inline bool link_has_two_parts(const struct link *link)
{
	return link->kind != LINK_PLAIN && link->runs == link->counter;
}

/* Once it is hot, bare code counts nothing. */
static inline bool link_counts(const struct link *link)
{
	const struct trace *source = exit_trace(arena_pointer(link->exit));
	return !source->is_bare || !source->head || link->counts_down;
}

void links_start(void);

/* Takes the lock if need be. NULL if no code can run at `pc`. */
struct link *link_get(struct exit *exit, uint64_t pc);

/* With the lock held. Finds or makes a link, and leaves it as it is. */
struct link *link_prepare(struct exit *exit, const struct trace *target);

/* With the lock held. `awaits_path` says that the target is about to get a hot path. */
void link_connect(struct link *link, bool awaits_path);

/* With the lock held. Makes one, or all that lead to a trace, go to the dispatcher again. */
void link_cut(struct link *link);
void links_cut(struct trace *trace);

/* With the lock held, for a trace that has got a hot path. */
void links_redirect(struct trace *trace);

/* Takes the lock. The live call to the trace that has this part of an arc, or NULL. */
const struct link *link_of_call(const struct trace *target, uint32_t arc);

/* For a hot path that passes the exit. `link` is NULL for a return. */
struct count_counter_record link_describe_passing(const struct exit *exit, const struct link *link);

enum link_kind link_kind_between(const struct exit *exit, const struct trace *target);

/* These take the lock if need be, and give the place of a counter that no stub uses. */
uint32_t link_run_counter(const struct trace *trace, enum counter_kind kind, unsigned executed,
			  unsigned extra);
uint32_t link_arc_counter(const struct exit *exit, const struct trace *target);

/* Takes the lock if need be. The call that an arc of a bare frame stands for; needs contexts. */
const struct exit *link_call_of_arc(uint32_t arc, const struct trace **target);

/* Takes the lock if need be. The place of the count of a function's frames. */
uint32_t link_depth_counter(const struct trace *trace);

/* With the lock held. Writes a link's stub, and makes its exit use it. See stub_x86_64.c. */
void stub_attach(struct link *link, bool awaits_path);
void stub_detach(struct link *link);

/* With the lock held. Makes an indirect exit find its stubs by a hash table. */
void stub_build_table(struct exit *exit);
