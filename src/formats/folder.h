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

/* Tells readers that the file still grows, until `fd` is closed or its process is killed. */
void folder_hold_file(int fd);

/*
 * Any file. One that a daemon still writes has no end yet, and does not count as cut. The process
 * that holds FOLDER_LOCK would lose it by loading a file from beside it.
 */
struct profile *folder_load_file(const char *path, GError **error);

/*
 * Joins the files that reach into `span`. Of those that were recorded with different settings it
 * takes the latest kind, and warns of the others. What a daemon's files do not cover is downtime.
 */
struct profile *folder_load(const char *folder, struct load_span span, GError **error);
