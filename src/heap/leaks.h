/* Finds the blocks that no pointer leads to, at any moment of a process's life. */
#pragma once

#include "heap/live_blocks.h"

struct leak_search {
	/* All live blocks, with `is_reached` set. NULL if there could be no search. */
	GArray *blocks;
	/* Why there was none, or why it may be wrong; or NULL. It follows a colon in a gap. */
	const char *flaw;
	int64_t unsure_bytes; /* that count as reachable but may not be, for that flaw */
};

typedef void leak_search_taker(void *context, struct agent_process *process,
			       const struct leak_search *search);

/*
 * `asker` is the address of the struct agent_asker of a thread that waits for this, or 0. The
 * process runs on as early as it can, or if it `is_ending`, when `take` has returned.
 */
void leak_search_run(struct agent_process *process, uint64_t asker, bool is_ending,
		     leak_search_taker *take, void *context);
