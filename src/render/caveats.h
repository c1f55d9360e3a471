/* What a reader must know before trusting the figures: one sentence each, with its remedy. */
#pragma once

#include "query/summary.h"

/* A list of text, which frees its entries. Empty if all is well. */
GPtrArray *caveats_new(const struct query *query, const struct summary *summary);

/* The sentence for totals that call arcs could not give exactly. */
void caveats_add_upper_bounds(GPtrArray *caveats);

/* The sentence for a report by file or line, if a notable `share` of its cost has none. */
void caveats_add_sourceless(GPtrArray *caveats, double share);

/* As JSON names it: "copy_limit". */
const char *cut_reason_name(enum cut_reason reason);
