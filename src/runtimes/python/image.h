/* Recognises CPython by the content of a program or library, whatever that is called. */
#pragma once

#include "injected/python/layout.h"
#include "symbols/image_file.h"

struct python_image {
	struct python_runtime runtime; /* with the file's addresses */
	char *obstacle;		       /* why its frames cannot be read, or NULL */
	/* Of struct range: the interpreter's code, as against that of a program that embeds it. */
	GArray *own_code;
	struct segment code; /* the first executable segment */
};

/* Whether a file is worth opening for python_image_new(). */
bool python_image_may_be(const struct stat *status);

/* A look at the file that takes a small part of the time of python_image_new(). */
bool python_image_is_likely(const struct image_file *file);

/* NULL if it holds no interpreter. */
struct python_image *python_image_new(const struct image_file *file);
void python_image_free(struct python_image *image);
AUTO_DEFINE(python_image)

/* The interpreter in a process that has the file's `offset` at `address`, in a mapping of code. */
struct python_runtime python_image_at(const struct python_image *image, uint64_t address,
				      uint64_t offset);
