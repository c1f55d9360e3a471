/*
 * Tally's one GError domain. A message is a whole line for the user, without the "tally: " prefix:
 * what failed, on what, why, and what to do.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define TALLY_ERROR (error_domain())

GQuark error_domain(void);

/* Sets `error`, with an errno value (or 0) as its code. Returns false, for `return error_set()`. */
bool error_set(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
