/*
 * The memory that we share with targets. Each program that joins gets a pool, a sparse file that it
 * cannot shrink under us. Its threads and forks get parts of the same pool.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "link/mailbox.h"

#define POOLS_FILE_NAME "tally"

struct pool {
	uint32_t number;
	int fd;
	uint64_t size;
	GArray *holes; /* of struct link_range, sorted; all that lies past `size` is free too */
	size_t part_count;
	struct mailbox *mailbox; /* of its own, if a target has made it; or NULL */
};

struct pools {
	GHashTable *all;      /* by number */
	GPtrArray *mailboxes; /* of those that have one */
	uint32_t last_number;
	size_t sweep_at;
};

struct pool_part {
	struct pool *pool; /* NULL if there is no part */
	struct link_place place;
	uint64_t taken_size; /* with the anchor, if it has one */
};

void pools_init(struct pools *pools);
void pools_deinit(struct pools *pools);

/* A file of memory that cannot shrink, or -1 with errno. */
int pools_create_file(size_t size);

/* These give NULL on failure, the first with errno. */
struct pool *pools_add(struct pools *pools);
struct pool *pools_find(const struct pools *pools, uint32_t number);

/* Takes over a file that a target has made, whose only page is its anchor, and `mailbox`. */
struct pool *pools_adopt(struct pools *pools, int fd, struct mailbox *mailbox);

/* A descriptor for a target to keep. The pool lasts while any copy of it does. */
int pool_open_for_keeping(const struct pool *pool);

/* Zeros that start past `after`, followed by an anchor if wanted. Fails with errno. */
bool pool_take(struct pool *pool, uint64_t after, size_t size, bool with_anchor,
	       struct pool_part *part);

/* Its memory is freed and used again only if no process `may_use` it any more. */
void pool_part_release(struct pool_part *part, bool may_use);

/* NULL, with errno, on failure. munmap() takes the size of the place. */
void *pool_part_map(const struct pool_part *part);

/* As pread(), and unlike a mapping it fills no hole. */
ssize_t pool_part_read(const struct pool_part *part, void *bytes, size_t size, uint64_t offset);

/* As pwrite(). Returns whether all was written. */
bool pool_part_write(const struct pool_part *part, const void *bytes, size_t size, uint64_t offset);

/* As lseek() with SEEK_DATA or SEEK_HOLE. The size of the place stands for none. */
uint64_t pool_part_seek(const struct pool_part *part, uint64_t offset, int whence);
