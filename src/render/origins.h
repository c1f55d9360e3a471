/* Prints the origins of query/origins.h. */
#pragma once

#include "query/origins.h"
#include "text/json.h"
#include "text/terminal.h"

/* The cost, the share and the frames of one of `origins`, so that it looks like none of the others.
 */
void origin_print(const GArray *origins, size_t index, const char *cost, const char *share,
		  const struct terminal *terminal);

/* A line for the first of `origins`, and for each other that has a notable share of `total`. */
void origins_print(const GArray *origins, int64_t total, const char *unit,
		   const struct terminal *terminal);

json_t *origins_json(const GArray *origins);
