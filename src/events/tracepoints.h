/* The kernel's tracepoints, as "GROUP:NAME". */
#pragma once

#include "events/catalog.h"

bool tracepoints_find(const char *name, struct event_encoding *encoding);
void tracepoints_list(struct catalog *catalog);

/* Why this user can find none, or NULL. */
const char *tracepoints_obstacle(void);
