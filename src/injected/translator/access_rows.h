/*
 * A row is a run of accesses that move one way from one register and span no more than a line, as
 * the pushes of a prologue do. If the last hits, all after the first have hit too and have changed
 * nothing else. So those in between are looked up only if it misses.
 *
 * Its instructions lie in one line of code and hold no exit and no other access, so nothing else
 * comes to the caches meanwhile. Only a signal can leave it early. A line that the row has just
 * entered then misses at its next access instead.
 */
#pragma once

#include "injected/translator/decode.h"

#define MAX_ROW_LENGTH 10

struct row_member {
	int32_t offset; /* from the first */
	uint32_t counter;
	uint8_t size;
	bool is_write;
};

struct access_row {
	size_t count;  /* or 0 outside a row */
	size_t passed; /* members whose probes have been written */
	struct row_member members[MAX_ROW_LENGTH];
};

/* Outside a row. Begins the one, if any, that runs from instruction `start` and before `end`. */
void access_row_plan(struct access_row *row, const struct draft *draft, size_t start, size_t end);
