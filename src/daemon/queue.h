/*
 * The files of a daemon's folder that are not pushed yet. Each has a second name, a hard link, in
 * one of two folders. So the queue takes no room, outlasts a kill, and follows a file that is
 * saved.
 */
#pragma once

#include "daemon/store.h"

#define QUEUE_WAITING "queue"
#define QUEUE_REFUSED "refused"

bool queue_add(const struct store *store, const char *name, GError **error);

/* The paths in one of the two folders, oldest first. */
GPtrArray *queue_list(const struct store *store, const char *folder);

/* Takes a waiting file off the queue, and if it `is_refused`, keeps it in the other folder. */
bool queue_remove(const struct store *store, const char *name, bool is_refused, GError **error);

/* Lets go of the files that have been deleted, and logs and counts each. */
void queue_sweep(const struct store *store);

/* That count. It outlasts the daemon. */
size_t queue_count_dropped(const struct store *store);

/* After the user has had all files deleted: clears the count, and returns how many it let go. */
size_t queue_reset(const struct store *store);
