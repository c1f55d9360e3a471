/* Writes a profile to a file, all at once or bit by bit while it grows. It only ever appends. */
#pragma once

#include "profile/profile.h"

struct profile_writer;

/* Writes to `fd`, which stays the caller's. `name` is for messages. */
struct profile_writer *profile_writer_new(struct profile *profile, int fd, const char *name);
void profile_writer_free(struct profile_writer *writer);
AUTO_DEFINE(profile_writer)

/*
 * Appends the rows that are new or changed, then the new samples, which leave the profile. After a
 * failure the file holds what was written before, and the writer must not be used again.
 */
bool profile_writer_flush(struct profile_writer *writer, GError **error);

/* Flushes, and marks the file as complete. */
bool profile_writer_finish(struct profile_writer *writer, GError **error);

uint64_t profile_writer_size(const struct profile_writer *writer);
