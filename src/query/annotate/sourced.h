/*
 * For a plain annotate, which starts with what the user can read: each cost is charged to the
 * innermost function on its stack whose source exists.
 */
#pragma once

#include "query/query.h"

/*
 * `of_locations` has that function's number for each location, or 0. Adds to `costs`, by those
 * numbers. With call arcs, a function is charged for its calls of code without source.
 */
void sourced_charge(const struct query *query, const uint32_t *of_locations, int64_t *costs);
