/*
 * Judges the whole of a comparison: against a limit, or for the way that it went. A verdict stands
 * only if it would be the same at the worst that the sides' gaps allow; see shortfall.h.
 */
#pragma once

#include "query/diff/diff.h"

enum verdict {
	VERDICT_NONE,
	/* Against a limit. */
	VERDICT_PASS,
	VERDICT_FAIL,
	VERDICT_NOISY, /* noise could put it on the other side of the limit */
	/* Without one. */
	VERDICT_BETTER,
	VERDICT_SAME,
	VERDICT_WORSE,
	VERDICT_UNCLEAR, /* noise allows more than one of those */
	/* Either way. */
	VERDICT_INCOMPLETE, /* a gap could change the answer */
	VERDICT_EMPTY,	    /* neither side measured anything */
	VERDICT_COUNT
};

/* A longer path or argument alone moves an exact count by up to this fraction. */
#define VERDICT_NEGLIGIBLE_COUNT 0.001

struct verdict_rules {
	bool has_limit;
	double limit; /* a fraction */
	bool ignores_gaps;
};

struct judgement {
	enum verdict verdict;
	/* For VERDICT_INCOMPLETE, the gap that is in the way. */
	const struct diff_side *side;
	enum gap_kind gap;
};

struct judgement verdict_judge(const struct diff *diff, const struct verdict_rules *rules);

/* Fails if the filters leave nothing on either side: a mistyped one must not pass. */
bool verdict_check_filters(const struct diff *diff, GError **error);

/* What the figures alone say: whether the whole grew by more than `limit`, a fraction. */
enum verdict verdict_against(const struct diff *diff, double limit);

/* Likewise, whether it grew, shrank or stayed the same. */
enum verdict verdict_direction(const struct diff *diff);

/* The largest change, as a fraction, that verdict_direction() may call the same. */
double verdict_sameness(const struct diff *diff);
