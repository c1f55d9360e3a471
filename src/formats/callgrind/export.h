/* The costs of one part of a Callgrind file, for writers that have their own header. */
#pragma once

#include <stdio.h>

#include "formats/callgrind/lines.h"

struct callgrind_column {
	uint32_t metric;
	int64_t divisor; /* turns the metric's unit into the event's */
	int64_t total;	 /* set by writing */
};

struct callgrind_style {
	struct callgrind_detail detail;
	bool compresses_names;
	bool compresses_positions;
};

/* Writes from the "summary:" line to the "totals:" line. */
void callgrind_write_costs(const struct query *query, const struct callgrind_style *style,
			   struct callgrind_column *columns, size_t column_count, FILE *out);

/* A metric's name as an event: a letter and then letters or digits, and none of `taken`. */
char *callgrind_event_name(const char *metric, GPtrArray *taken);
