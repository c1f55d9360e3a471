/* A folder that receives files under paths from a profile, which must not lead out of it. */
#pragma once

#include <stdio.h>

#include "os/cleanup.h"
#include "os/error.h"

struct output_tree {
	const char *path;
	int fd;
};

/* Makes the folder if need be. */
bool output_tree_init(struct output_tree *tree, const char *path, GError **error);
void output_tree_deinit(struct output_tree *tree);

/* `path` is taken from the folder on, even if it is absolute. */
FILE *output_tree_create(const struct output_tree *tree, const char *path, GError **error);
bool output_tree_close(const struct output_tree *tree, const char *path, FILE *file,
		       GError **error);

/* Fails if creating `path` would replace the file `original`. */
bool output_tree_spares(const struct output_tree *tree, const char *path, const char *original,
			GError **error);
