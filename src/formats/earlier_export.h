/* Recognizes the files that an export may replace. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/*
 * A replaceable_test whose context is the format's name. A file in a format that Tally reads may be
 * the only copy of a recording, so it gives way only to its own format. Any format may replace what
 * Tally wrote and cannot read.
 */
bool earlier_export_matches(GBytes *head, const void *format);
