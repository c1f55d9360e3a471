/* Unpacks gzip, bzip2, xz and zstd data, also one inside another, and stops early at a bomb. */
#pragma once

#include "os/error.h"

/*
 * Data may expand to the larger of these, counted on the part that has been read so far. Real
 * profiles shrink less than 100 times.
 */
#define UNPACK_FREE_SIZE (256 << 20)
#define UNPACK_MAX_RATIO 200

/*
 * What `content` holds, followed by a NUL, or itself if it is not packed. Fails past `max_size`.
 * `cut_short` tells that the data lacks its end. `name` is for messages.
 */
GBytes *unpack(GBytes *content, const char *name, size_t max_size, bool *cut_short, GError **error);
