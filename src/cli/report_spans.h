/* tally report --spans: shows how long calls took, and what made the slowest ones slow. */
#pragma once

#include "open/selection.h"

enum report_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
};

struct spans_request {
	enum report_format format;
	size_t max_calls; /* 0 for the usual number */
	double min_share; /* below 0 for the usual one */
	bool shows_all;
};

/* Returns the exit status. */
int report_spans(struct selection *selection, char *const *paths, struct spans_request request);
