/*
 * Finds the loops of a function's machine code. A loop is a set of instructions that can all reach
 * each other, so a jump back from a rare case that was moved to the end does not make one.
 */
#pragma once

#include "query/annotate/disassembly.h"

/* Deeper loops count as part of the one around them. */
#define LOOPS_MAX_DEPTH 6

/* Instructions are known by their index. */
struct loop {
	uint32_t parent;
	uint32_t depth; /* 1 for an outermost loop */
	uint32_t head;	/* where control enters it */
	uint32_t first;
	uint32_t last;
};

/* Sets each instruction's loop, an index in the result. Loop 0 stands for none. */
GArray *loops_find(GArray *instructions);
