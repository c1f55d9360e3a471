/* Prints what `tally stat` has counted. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "events/counts.h"

enum counts_format {
	COUNTS_TEXT,
	COUNTS_JSON,
	COUNTS_CSV,
};

struct counts_printer {
	FILE *out;
	enum counts_format format;
	enum counts_grouping by;
	const char *command;
	size_t event_count;
	const char *names[COUNTS_MAX_EVENTS];
	const char *units[COUNTS_MAX_EVENTS];
	bool has_heading; /* which intervals print only once */
};

void counts_print(struct counts_printer *printer, const struct counts *counts);

/* `time` is the end of the interval. */
void counts_print_interval(struct counts_printer *printer, const struct counts *counts,
			   int64_t time);
