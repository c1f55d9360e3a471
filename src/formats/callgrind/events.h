/* The events of a Callgrind file: its "events:" and "event:" lines, and the costs that they name.
 */
#pragma once

#include "formats/import.h"

struct callgrind_events {
	bool from_tally; /* long names then hold the metric's own name and unit */
	size_t column_count;
	uint32_t columns[PROFILE_MAX_METRICS]; /* the metric of each cost column */
	struct span names;		       /* the latest "events:" line */
	size_t names_line;
	GArray *definitions;
	GArray *terms;
	bool stale;
};

void callgrind_events_init(struct callgrind_events *events);
void callgrind_events_deinit(struct callgrind_events *events);

/* Take the text after "events:" and after "event:". They may come in either order. */
void callgrind_events_name(struct callgrind_events *events, struct import *import,
			   struct span text);
bool callgrind_events_define(struct callgrind_events *events, struct import *import,
			     struct span text);

/* Turns the lines seen so far into metrics, if that is still to be done. */
bool callgrind_events_resolve(struct callgrind_events *events, struct import *import);

/* Reads the costs in `text` into one value for each metric, the derived ones included. */
bool callgrind_events_read(struct callgrind_events *events, struct import *import, struct span text,
			   int64_t *values);

/* Removes a decimal or 0x number. */
static inline bool callgrind_number(struct span *text, uint64_t *number)
{
	return span_take(text, "0x") ? span_number(text, 16, number)
				     : span_number(text, 10, number);
}

/* Our name for the metric that Callgrind calls `event`. */
const char *callgrind_events_metric(const char *event);
