/*
 * Which of a daemon's files a run consists of, kept among its settings. A store knows each file by
 * its id, so a run that joins several must be taken apart again before it is pushed.
 */
#pragma once

#include "profile/profile.h"

#define SERIES_FILE_SETTING "series-file"

/* A run's setting that starts with this is a label, given when it was recorded. */
#define SERIES_LABEL_PREFIX "label."

/* The fields are as in struct run. */
struct series_file {
	char id[40];
	int64_t start_ns;
	int64_t duration;
	int64_t lost_samples;
	uint32_t flags;
	uint32_t labels_hash; /* differs if its labels do */
};

/* States that the only run, as it is now, is one file. */
void series_files_declare(struct profile *profile);

/* Of struct series_file, in the order in which they were joined; NULL if the run does not tell. */
GArray *series_files_list(const struct profile *profile, uint32_t run);

/* Adds `files` to those of the only run. NULL stands for files that are not known. */
void series_files_append(struct profile *profile, const GArray *files);

/*
 * Whether a file that lasts from `start` to `end` takes over from those that last until
 * `earlier_end`. A daemon starts a file before it ends the last, so they overlap a little.
 */
bool series_file_follows(int64_t earlier_end, int64_t start, int64_t end);

static inline const struct series_file *series_files_at(const GArray *files, size_t index)
{
	return &g_array_index(files, struct series_file, index);
}

/* When it starts and ends, by the clock of the run that it is a part of. */
int64_t series_file_start(const struct series_file *file, const struct run *run);
int64_t series_file_end(const struct series_file *file, const struct run *run);
