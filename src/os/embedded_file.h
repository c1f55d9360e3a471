/*
 * Our code that runs inside a target, as a file. It is carried inside tally, and left in the user's
 * temporary folder for good: a descendant may run a program long after the recorder is gone.
 */
#pragma once

#include <glib.h>

struct embedded_file {
	const char *name;
	const char *suffix;
	const char *start;
	const char *end;
};

/* Returns a path from which the file can be loaded or run. */
char *embedded_file_provide(const struct embedded_file *file, GError **error);

/*
 * For trials, which must leave nothing. From the first call on, this process and its forks use a
 * folder of their own in place of the user's. The second removes it.
 */
void embedded_file_use_scratch_folder(void);
void embedded_file_remove_scratch_folder(void);

/* The content as a file in memory that nobody can change, or -1. */
int embedded_file_seal(const struct embedded_file *file);
