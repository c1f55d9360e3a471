/* The report of spans. Its text is made from its JSON, so that the two cannot disagree. */
#pragma once

#include "query/span_list.h"
#include "text/json.h"
#include "text/terminal.h"

struct spans_report {
	const struct query *query;
	const struct span_list *list;
	size_t max_names;
	size_t max_calls; /* of each name, listed one by one */
	double min_share; /* of a contrast's rows */
	bool has_contrast;
};

/* Its member "rows" has an entry for each name. */
json_t *spans_describe(const struct spans_report *report);

void spans_print_json(const json_t *spans, FILE *out);

/* A row for each name, or with contrasts for each of their rows. Has no room for caveats. */
void spans_print_csv(const json_t *spans, bool has_contrast, FILE *out);

/* All but the suggestion of a next command. */
void spans_print(const json_t *spans, bool details_all, const struct terminal *terminal);
