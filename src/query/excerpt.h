/* Turns a profile into the part of it that a query keeps, with no trace of the rest. */
#pragma once

#include "query/query.h"

/* Tells each run that it is a part. `options` are the filters' names, as in "--pid, --focus". */
void excerpt_add_gaps(struct profile *profile, const char *options);

/* Applies the filter, if there is one, and removes the rows that no cost refers to any more. */
void excerpt_cut(struct query *query);
