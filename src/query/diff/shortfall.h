/*
 * What a side of a comparison may have missed, in the terms of the compared metric. A gap counts
 * only if it can affect that metric. One whose size is known in those terms, as that of lost
 * samples is, moves the side's true cost by that much; any other leaves it without a bound.
 */
#pragma once

#include "query/diff/diff.h"

/* The true cost lies between the measured one plus `least` and plus `most`. Both may be infinite.
 */
struct shortfall {
	double least;
	double most;
	enum gap_kind cause; /* of the gap that matters most, unless both bounds are 0 */
};

struct shortfall shortfall_of(const struct diff *diff, const struct diff_side *side);

/*
 * Whether there is nothing behind the query's total. A zero can be a result: a program that
 * allocates may leak nothing, and one that runs may miss no cache.
 */
bool shortfall_is_total(const struct query *query);

/*
 * Whether a recorder from before the table of gaps left a note. Those told of missing work in
 * notes, and of little else. Ask before reading rows, which may add notes of other kinds.
 */
bool shortfall_has_untyped_gap(const struct profile *profile);
