/* Moments on the calendar, as microseconds since the Unix epoch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WALL_CLOCK_EXAMPLES "10m (ago), 14:30, 2026-03-01 or '2026-03-01 14:30:15'"

/*
 * Takes those forms in local time, ISO 8601 with a zone, "@SECONDS", and "now". A time of day is
 * the latest such. "Now" is the same until it is renewed. Leaves `time` alone on failure.
 */
bool wall_clock_parse(const char *text, int64_t *time);
void wall_clock_renew(void);

/* The same without ages. A time of day is the one nearest to `near`. */
bool wall_clock_parse_near(const char *text, int64_t near, int64_t *time);

/* In local time, to the second or the millisecond. */
char *wall_clock_format(int64_t time, bool is_exact);
