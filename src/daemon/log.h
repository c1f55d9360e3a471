/* A daemon's log: a file in its folder, and the one before it. Others' files of those names stay.
 */
#pragma once

#include "daemon/store.h"

#define LOG_NAME "daemon.log"

/* False if someone else's file has the log's name. Nothing is logged then. */
bool log_is_usable(const struct store *store);

void log_line(const struct store *store, const char *line);
