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

/* The same as a file in memory that nobody can change, or -1. */
int embedded_file_seal(const struct embedded_file *file);
