/* A command's output file, which appears whole or not at all. */
#pragma once

#include <stdio.h>

#include "os/cleanup.h"
#include "os/error.h"
#include "os/replaceable.h"

/* Set the first two, and leave the rest zero. */
struct output {
	struct replaceable replaces;
	bool is_private; /* as a profile is */
	FILE *stream;
	const char *name;
	char *target;	 /* where a finished file goes; NULL for a pipe or device */
	char *temporary; /* where it is written */
};

/* NULL or "-" is standard output. Refuses to write over one of `inputs`, which ends in NULL. */
bool output_open(struct output *output, const char *path, char *const *inputs, GError **error);

bool output_commit(struct output *output, GError **error);

/* Removes what was not committed. */
void output_deinit(struct output *output);
