/* A folder of profiles, as a daemon keeps it. Files may come, grow and go while it is read. */
#pragma once

#include <sys/stat.h>

#include "formats/load.h"

#define FOLDER_SUFFIX ".tally"
#define FOLDER_LOCK "lock" /* locked by the process that records there */

/* The name for a file that starts now. Such names sort by time. */
char *folder_name_file(void);

/* The start that a name from folder_name_file() tells, in microseconds since the epoch; or 0. */
int64_t folder_start_of(const char *path);

/* The paths of the profiles in `folder`, by name. */
GPtrArray *folder_list(const char *folder, GError **error);

/* Any file. One that a daemon has named is expected to grow, so a missing end is no trouble. */
struct profile *folder_load_file(const char *path, GError **error);

/*
 * Joins the files that reach into `span`. Of those that were recorded with different settings it
 * takes the latest kind, and warns of the others.
 */
struct profile *folder_load(const char *folder, struct load_span span, GError **error);
