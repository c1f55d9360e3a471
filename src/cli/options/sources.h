/* What the commands that show source share: where to look for it, and how old the profile is. */
#pragma once

#include "render/annotate/sources.h"

void source_options_add(struct source_search *search, GOptionContext *options);

/* When the oldest of the files was written, since the Unix epoch; 0 if they are all pipes. */
int64_t source_options_written_ns(char *const *paths);
