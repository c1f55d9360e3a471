/*
 * The file that a recorder writes. It is created under a spare name, which proves that it can be,
 * and takes its place only once the command has started: a failed start displaces nothing.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define OUTPUT_FILE_SPARE_PREFIX ".tally-"

struct output_file {
	int fd;
	char *path;
	char *spare_path; /* NULL once the file is in its place */
};

bool output_file_init(struct output_file *file, const char *path, GError **error);

/* Moves an existing file to FILE.old. After a failure the spare name is the lasting one. */
bool output_file_publish(struct output_file *file, GError **error);

/* Removes the file if it was never published. */
void output_file_deinit(struct output_file *file);
