/* What a reader must know before trusting the figures: one sentence each, with its remedy. */
#pragma once

#include "query/rows.h"
#include "query/span_list.h"

/* A list of text, which frees its entries. Empty if all is well. */
GPtrArray *caveats_new(const struct query *query, const struct summary *summary);

/* The sentence for totals that call arcs could not give exactly. */
void caveats_add_upper_bounds(GPtrArray *caveats);

/* For figures about these spans themselves. */
void caveats_add_spans(GPtrArray *caveats, const struct span_list *list);

/* All that apply to a report of these rows. */
GPtrArray *caveats_of_rows(const struct query *query, const struct rows *rows);

/* As JSON names it: "copy_limit". */
const char *cut_reason_name(enum cut_reason reason);
