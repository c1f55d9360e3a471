/* Gaps in JSON: a list of objects with "kind" and "text". */
#pragma once

#include "query/query.h"
#include "text/json.h"

/* For the result of gaps_describe(). */
json_t *json_gap_list(const GArray *sentences);
json_t *json_gaps(const struct query *query);
