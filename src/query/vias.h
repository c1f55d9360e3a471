/* For the rows of a query of own code: what else their self costs were spent in. */
#pragma once

#include "query/rows.h"

/* Sets `via` in a flat view, a tree, and a subject of callers, if the query shows own code. */
void vias_add(struct rows *rows, const struct query *query);

/* Whether most of the cost is not in own code itself, so that a report should add own functions. */
bool vias_are_worth_adding(const struct query *query);

/* As opposed to what stands for no code, or for none that is own. */
bool vias_is_own_function(const struct group *group);

/* Makes the query show own code. NULL unless that accounts for a fair part of the cost. */
struct rows *vias_find_top_own(struct query *query);
