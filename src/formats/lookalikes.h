/* Files that people mistake for a profile that Tally can read. */
#pragma once

#include <glib.h>

/* What `content` is and what to do about it, or NULL if it is none of those. */
const char *lookalike_explain(GBytes *content);
