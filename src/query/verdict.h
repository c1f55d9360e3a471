/* Judges the whole of a comparison: against a limit, or for the way that it went. */
#pragma once

#include "query/diff.h"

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
	VERDICT_INCOMPLETE, /* the missing part of a profile could change the answer */
	VERDICT_DOUBTED,    /* so could what a recorder warned of */
	VERDICT_COUNT
};

/* Fails if the filters leave nothing on either side: a mistyped one must not pass. */
bool verdict_check_filters(const struct diff *diff, GError **error);

/* Whether the whole grew by more than `limit`, a fraction. */
enum verdict verdict_against(const struct diff *diff, double limit);

/* Whether the whole grew, shrank or stayed the same. */
enum verdict verdict_direction(const struct diff *diff);

/* The largest change, as a fraction, that verdict_direction() may call the same. */
double verdict_sameness(const struct diff *diff);
