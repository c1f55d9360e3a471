/* The allocators that are known by the names of their functions, and those that the user names. */
#pragma once

#include "link/patch/patch_point.h"
#include "os/error.h"

/* A function that --allocator names. */
struct named_function {
	char *name;	  /* as it was given */
	char *image;	  /* with an address: the name of its file, or NULL for the program */
	uint64_t address; /* or 0 */
	struct allocator_shape shape;
	bool is_found;
};

/* Of struct named_function. */
GArray *allocators_new_list(void);

/* Appends what one value of --allocator names. */
bool allocators_parse(const char *text, GArray *named, GError **error);

/* glibc's or musl's, as a library. */
bool allocators_is_libc(const char *path, const char *soname);

/* What the symbols of one image say. */
struct image_allocators {
	GArray *points;	    /* of struct patch_point */
	GString *obstacles; /* the functions that cannot be patched, and why */
	GStringChunk *names;
	bool has_own_names; /* beyond those of the C library */
	bool has_symbols;   /* of its own functions too, and not only of its exports */
};

/* `symbols` is `file` or its debug file. Marks those of `named` that are there. */
void image_allocators_init(struct image_allocators *found, const struct image_file *file,
			   const struct image_file *symbols, bool is_program, GArray *named);
void image_allocators_deinit(struct image_allocators *found);
