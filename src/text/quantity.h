/* Times, sizes and lists of numbers as users type them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* "10s", "250ms", "1.5m", "2h" or "7d"; a bare number is seconds. */
bool quantity_parse_duration(const char *text, int64_t *microseconds);

/* "512K", "1.5G" or "64MiB", in powers of 1024; a bare number is bytes. */
bool quantity_parse_size(const char *text, int64_t *bytes);

struct number_range {
	uint32_t first;
	uint32_t last;
};

/* "3" or "0,4-7", as struct number_range; NULL if it is malformed or goes beyond `maximum`. */
GArray *quantity_parse_ranges(const char *list, uint32_t maximum);
