/*
 * The file that a recorder writes. It is created under a spare name, which proves that it can be,
 * and takes its place only once the command has started: a failed start displaces nothing.
 * output_place.h tells what becomes of a file that is there already.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define OUTPUT_FILE_SPARE_PREFIX ".tally-"

struct output_file {
	int fd;
	char *path;	    /* where it is, or is meant to go */
	char *spare_path;   /* NULL once the file is in its place */
	bool is_stream;	    /* a pipe, a device or a descriptor, which has no place */
	bool is_beside;	    /* its path was taken, and it has one of its own */
	int64_t created_ns; /* since the Unix epoch */
	char *job;	    /* from parallel_job_identify(), if the caller sets it; it is freed */
	char *remark;	    /* for the user, on where files went; NULL if all is as usual */
};

/* Fails if it could take its place only by replacing something that is not a profile. */
bool output_file_init(struct output_file *file, const char *path, GError **error);

/* The same, but under sudo the file stays root's. */
bool output_file_init_as_own(struct output_file *file, const char *path, GError **error);

/* Puts it at its path, or at one beside it. After a failure the spare name is the lasting one. */
bool output_file_publish(struct output_file *file, GError **error);

/* Removes the file if it was never published. */
void output_file_deinit(struct output_file *file);

/* A new private file in the folder of `path`, locked as in use. Returns -1 on failure. */
int output_file_create_spare(const char *path, char **spare_path);
