/*
 * A calling context has its function's cost as one whole, and the run's other samples have that
 * cost by instruction, for all contexts together. This shares the first out in the proportions of
 * the second. So a function's lines are exact in the sum of all its contexts, and in some of them
 * right only if its calls are alike. The same goes for the calls that are inlined in it.
 */
#pragma once

#include "query/estimate.h"

/*
 * Comes first: gives inlined calls their part of each context's cost, and sets
 * query->has_estimated_inlining unless what the query keeps of the result is exact.
 */
void context_lines_split_inlined(struct query *query, enum estimate_options options);

/*
 * Rewrites the profile's costs of contexts, before contexts_replace_samples(): those that the query
 * keeps end at real locations, and their callers are at no line. Returns whether there were any,
 * and sets query->has_estimated_lines unless the result is exact.
 */
bool context_lines_split(struct query *query, enum estimate_options options);
