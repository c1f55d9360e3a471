/* The options of report and annotate that say how many rows to show, and in what order. */
#pragma once

#include "query/rows.h"

/* As typed; NULL where not given. */
struct limit_options {
	char *sort;
	char *count;
	char *min_share;
	char *cumulative;
};

void limit_options_deinit(struct limit_options *options);

/* `orders` names the first members of enum row_order, and ends in NULL. */
bool limit_options_parse(const struct limit_options *options, const char *const *orders,
			 enum row_order usual, struct row_limits *limits, GError **error);

static inline bool limit_options_any(const struct limit_options *options)
{
	return options->count || options->min_share || options->cumulative;
}
