/* Reads from ClickHouse the sum of many profiles, as one. It has no times, ids or addresses. */
#pragma once

#include "formats/load.h"

/*
 * `span` and `labels`, a list of filters that ends in NULL or is NULL, narrow further what the URL
 * itself chooses. Unless `row_label` is NULL, costs with different values of that label stay apart,
 * in processes that have it as in fleet/division.h.
 */
struct profile *fetch_profile(const char *url, struct load_span span, char *const *labels,
			      const char *row_label, GError **error);

/* Parses an end of a span. Leaves `time` alone if `text` is NULL. */
bool fetch_parse_time(const char *text, int64_t *time, GError **error);
