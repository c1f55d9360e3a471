/*
 * Copies of ELF images that have no file of their own to open: one that lies inside an archive, or
 * that is left only in a process's memory. Both sources are untrusted.
 */
#pragma once

#include "symbols/image_file.h"

#define IMAGE_COPY_MAX_SIZE (UINT64_C(1) << 30)

/* Where an image's bytes are: in a file from `start` on, or with a `pid` at that address. */
struct image_source {
	int fd;
	uint32_t pid;
	uint64_t start;
	uint64_t size; /* 0 if it is not known */
};

struct image_extent {
	uint64_t loaded_size; /* up to the end of the last segment; 0 if it is no ELF image */
	uint64_t size;	      /* with its sections, as far as its header tells */
	bool has_code_there;
};

/* `offset` is where the caller expects code, from the image's start. */
struct image_extent image_copy_measure(struct image_source source, uint64_t offset);

/*
 * Of bytes that are laid out as in a file. `base` is where they start in the file that was mapped.
 * NULL if they are no ELF image.
 */
struct image_file *image_copy_whole(struct image_source source, uint64_t base, const char *path);

/*
 * Of an image as the loader has mapped it, with its header at `source`. That has the code, the
 * unwind tables, the build id and the exported symbols, but no other symbols and no DWARF.
 */
struct image_file *image_copy_loaded(struct image_source source, uint64_t base, const char *path);

/* Whether the process has the same headers there as `copy`, and with them the same exports. */
bool image_copy_is_current(const struct image_file *copy, struct image_source source);
