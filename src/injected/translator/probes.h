/*
 * The code around an instruction that feeds the simulations. While there are events, translated
 * code borrows r9 and r10 as scratch and r11 as the clock of the caches. The program's values lie
 * in the area, and are in the registers only for an instruction that uses them.
 */
#pragma once

#include "injected/translator/trace.h"

struct probing {
	struct trace *trace;
	const struct draft *draft;
	size_t index;
	uint64_t flags_are_live; /* a bit for each instruction: before it, they still matter */
	uint64_t last_line;	 /* of code, that was fetched; or 0 */
	unsigned reads_ahead, writes_ahead;
	bool has_saved_flags; /* the program's are in the area */
};

void probes_start(struct probing *probing, struct trace *trace, const struct draft *draft);

/* Both come for each instruction, the second also before any way out of it. */
void probes_before(struct probing *probing, size_t index);
void probes_after(const struct probing *probing);

/* Returns what to give probes_branch(), or 0 if branches are not simulated. */
uint64_t probes_branch_site(const struct probing *probing, bool is_indirect);

/* For ROUTINE_TAKEN, ROUTINE_NOT_TAKEN or, with the target in rcx, ROUTINE_INDIRECT. */
void probes_branch(uint64_t site, enum routine routine);

/* In a call's stub: notes the events so far for the frame in rcx. Uses rax and the flags. */
void probes_open_frame(void);

/* What probes_x86_64.c leaves to cache_probes_x86_64.c. Both are free to use the flags. */
void probes_fetch(struct probing *probing, uint64_t address, unsigned size);
void probes_access(const struct probing *probing);

/* Puts the address of one of the instruction's accesses into r9. Uses r10. */
void probes_load_address(const struct probing *probing, size_t index);

/* The same for sharing_probes_x86_64.c. */
bool probes_sharing_is_needed(const struct probing *probing);
void probes_sharing(const struct probing *probing);

/* Whether a fetch reaches beyond the line of the last one. */
bool probes_fetch_is_new(const struct probing *probing, uint64_t address, unsigned size);

/* The place of a counter for an event of the instruction at hand, and the next event. */
uint32_t probes_counter(const struct probing *probing, enum event event);

/* Runs a routine on the models' stack. It gets r9, and `word` on the stack unless that is 0. */
void probes_call(enum routine routine, uint32_t word);
