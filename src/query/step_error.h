/*
 * `heap` and `count` store a process's costs in steps, each with the time at which it ended. A
 * range of time gets whole steps, so each of its ends in effect lies at the start of the step that
 * it cuts.
 */
#pragma once

#include "query/query.h"

/* The longest step with costs that an end of the query's range cuts, in microseconds; 0 if none. */
int64_t step_error_of(const struct query *query);
