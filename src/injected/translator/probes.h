/*
 * The code around an instruction that feeds the simulations. While there are events, translated
 * code borrows r9 and r10 as scratch and r11 as the clock of the caches. The program's values lie
 * in the area, and are in the registers only for an instruction that uses them.
 */
#pragma once

#include "injected/translator/access_rows.h"
#include "injected/translator/trace.h"

#define KNOWN_LINES 16

/* Starts zeroed, and runs on through the pieces of a hot path. */
struct probing {
	struct trace *trace;
	const struct trace *original; /* if that is a copy */
	const struct draft *draft;
	size_t index;
	uint64_t flags_are_live; /* a bit for each instruction: before it, they still matter */
	/* Lines of code, each of which is the last used of its set; or 0. */
	uint64_t fetched[KNOWN_LINES];
	struct access_row row;
	struct accesses accesses;
	bool has_saved_flags; /* the program's are in the area */
};

/* `original` is NULL unless this is a copy. `next` is where it certainly goes at its end, or NULL.
 */
void probes_start(struct probing *probing, struct trace *trace, const struct draft *draft,
		  const struct trace *original, const struct trace *next);

/* Both come for each instruction, the second also before any way out of it. */
void probes_before(struct probing *probing, size_t index);
void probes_after(const struct probing *probing);

/* Returns what to give probes_branch(), or 0 if branches are not simulated. */
uint64_t probes_branch_site(const struct probing *probing, bool is_indirect);

/* For ROUTINE_TAKEN, ROUTINE_NOT_TAKEN or, with the target in rcx, ROUTINE_INDIRECT. */
void probes_branch(uint64_t site, enum routine routine);

/* For an exit that is certainly taken, and before a frame opens or closes. */
void probes_count_accesses(const struct exit *exit, bool keeps_flags);

/* In a call's stub: notes the events so far for the frame in rcx. Uses rax and the flags. */
void probes_open_frame(void);

/* Charges the events of the top frame, in rax, to a part of an arc. Uses rcx and the flags. */
void probes_close_frame(uint32_t part);

/* The same for the context in rax, with those events that it has not got as they came. */
void probes_charge_context(void);

/* What probes_x86_64.c leaves to cache_probes_x86_64.c. Both are free to use the flags. */
void probes_fetch(struct probing *probing, uint64_t address, unsigned size);
void probes_access(struct probing *probing);

/* Whether probes_access() will emit any code. */
bool probes_access_is_looked_up(const struct probing *probing);

/* Puts the address of one of the instruction's accesses into r9. Uses r10. */
void probes_load_address(const struct probing *probing, size_t index);

/* The same for sharing_probes_x86_64.c. */
bool probes_sharing_is_needed(const struct probing *probing);
void probes_sharing(const struct probing *probing);

/* Whether a fetch may change anything in the cache. */
bool probes_fetch_is_new(const struct probing *probing, uint64_t address, unsigned size);

/* The place of a counter for an event of the instruction at hand, and the next event. */
uint32_t probes_counter(const struct probing *probing, enum event event);

/* Runs a routine on the models' stack. It gets r9, and `word` on the stack unless that is 0. */
void probes_call(enum routine routine, uint32_t word);
