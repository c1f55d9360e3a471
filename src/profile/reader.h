/*
 * Loads a profile file, which may be damaged, hostile, or still being written.
 *
 * It goes through the chunks once, in order. A table's chunk is taken whole or not at all: it adds
 * rows, or replaces earlier ones in the tables that may change. Chunks of samples are kept as they
 * are, and checked when they are scanned (samples.h). Reading goes on after a damaged chunk, and
 * where it can, blank rows hold the places of the lost ones so that later ids keep their meaning. A
 * file with damage or without its end still loads, and the profile is marked as incomplete.
 *
 * Code that gets the profile need check none of this. Each reference is 0 or a row that exists. One
 * into its own table leads to an earlier row, so no chain of parents or callers has a loop. Each
 * enum is in its range, the depth of inlining is bounded, and the tables' memory is limited by the
 * file's size.
 */
#pragma once

#include "profile/profile.h"

/* Whether `content` starts like a profile file. */
bool profile_has_magic(GBytes *content);

/*
 * Reads what can be read and describes the rest in profile->warnings. Every location of the result
 * has a frame with a function, and every stack a location. `name` is for messages.
 */
struct profile *profile_read(GBytes *content, const char *name, GError **error);

/* What it means if a file lacks its end. */
enum missing_end {
	END_CUT,
	END_TO_COME,	/* the file is live */
	END_NOT_NEEDED, /* it is the latest of a series, which is whole up to the present */
};

struct profile *profile_read_as(GBytes *content, const char *name, enum missing_end missing_end,
				GError **error);

/* Only the runs and their settings, and whether the file has its end. NULL if it is no profile. */
struct profile *profile_read_runs(int fd);
