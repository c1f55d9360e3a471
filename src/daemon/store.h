/* A daemon's folder: its lock, and which files stay. It touches only those it named. */
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "os/cleanup.h"
#include "os/error.h"

#define STORE_SOCKET "control"
#define STORE_OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

/*
 * A file that has no dated name yet may be empty, and its name may be anyone's. The sticky bit,
 * which has no other use on a file, tells the next daemon that it is a daemon's.
 */
#define STORE_UNPUBLISHED_MODE (S_ISVTX | 0600)

struct store {
	char *path;
	int fd;	  /* of the folder, or -1 */
	int lock; /* or -1 */
};

/* Takes the folder for this process alone. The code of the error is EBUSY if another has it. */
bool store_init(struct store *store, const char *path, GError **error);
void store_deinit(struct store *store);

/* The process that has the folder: 0 if it is outside our namespace, and -1 if there is none. */
pid_t store_find_owner(int folder);

/* The paths of the files that a daemon has named, oldest first; none if `folder` is unreadable. */
GPtrArray *store_list(const char *folder);

struct store_usage {
	size_t file_count;
	int64_t size;
};

struct store_usage store_measure(const struct store *store);

/* Spares `open_name` and all later files, and so may stay over the limits. 0 is no limit. */
void store_prune(const struct store *store, int64_t max_age, int64_t max_size,
		 const char *open_name);

/*
 * Deletes the files before `open_name`, which may be NULL for all. With a `target`, which must not
 * exist, it moves them there instead. Returns a line for the user.
 */
char *store_clear(const struct store *store, const char *open_name, const char *target,
		  GError **error);
