/* An output may take the place only of a file of its own kind, or of an empty one. */
#pragma once

#include <stdio.h>

#include "os/error.h"

/* `head` is the start of the file, with a NUL after it. */
typedef bool replaceable_test(GBytes *head, const void *context);

struct replaceable {
	replaceable_test *test;
	const void *context;
	const char *kind;   /* "a Tally profile" */
	const char *option; /* that named the file */
};

/* Fails for a regular file with something else in it, or one that cannot be read. */
bool replaceable_check(const char *path, const struct replaceable *rule, GError **error);

/* Opens a report that is written bit by bit. A stream is added to, and a file checked first. */
FILE *replaceable_open(const char *path, const struct replaceable *rule, GError **error);

/* /dev/stdout and /dev/fd/3 may lead to a regular file, but are not names to replace. */
bool replaceable_is_stream(const char *path);
