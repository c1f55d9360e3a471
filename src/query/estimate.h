/*
 * Makes up stacks for runs that have only call arcs. Each function's self cost climbs to a root,
 * and at each step is shared among the callers in the proportions of their arcs. So self costs and
 * the whole stay exact, and the rest is right if a call costs the same whoever led to it.
 */
#pragma once

#include "query/query.h"

#define ESTIMATE_NOTE \
	"Stacks are estimates: only calls between pairs of functions were recorded, not stacks."

enum estimate_options {
	ESTIMATE_ALL_METRICS = 1 << 0, /* otherwise all but query->metric are dropped */
	ESTIMATE_KEEP_LEAVES = 1 << 1, /* each stack ends at a real location, not at a function */
	ESTIMATE_KEEP_TIMES = 1 << 2,  /* a function's costs of different moments stay apart */
	ESTIMATE_FOR_SUMS = 1 << 3, /* only sums over all kept stacks are shown, and no one stack */
};

/*
 * Replaces those runs' samples and arcs in the profile, and sets query->estimated. A run that kept
 * its contexts gets those instead, and with them or stacks in all runs nothing is estimated. A
 * metric gets at most one stack for each leaf and some 20,000 more.
 */
void estimate_stacks(struct query *query, enum estimate_options options);
