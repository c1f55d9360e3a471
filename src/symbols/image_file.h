/*
 * An executable file, held open and checked against the state in which it was first seen. It may be
 * overwritten at any moment, so it is never mapped: whatever is read from it counts only if
 * image_file_is_intact() afterwards. Any thread may use one.
 *
 * Where descriptors are scarce it can be parked, and is then open only while it is used.
 */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "os/cleanup.h"

#define IMAGE_FILE_MAX_SEGMENTS 16
#define VDSO_PATH "[vdso]"

struct segment {
	uint64_t address;
	uint64_t offset; /* in the file that was mapped, which may be an archive */
	uint64_t size;	 /* in the file */
	bool executable;
};

struct image_file {
	int fd;			    /* -1 while it is parked and not in use */
	struct parked_file *parked; /* or NULL */
	struct stat status;	    /* of `fd` */
	int64_t modified_ns;
	char *path;	/* as the target knows it */
	char *build_id; /* in hexadecimal, or empty */
	char *soname;	/* or NULL */
	uint64_t base;	/* where it starts in that archive; `fd` is then a copy of this part */
	uint64_t entry;
	struct segment segments[IMAGE_FILE_MAX_SEGMENTS];
	size_t segment_count;
	struct segment eh_frame_header;
	uint16_t machine;
	bool is_native; /* 64-bit code for this machine */
	bool has_interpreter;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* Takes over `fd`. NULL if the file is no ELF file. */
struct image_file *image_file_new(int fd, const char *path);
struct image_file *image_file_open(const char *path);
struct image_file *image_file_from_bytes(const void *bytes, size_t size, const char *path);

/* Like image_file_new(), but keeps a private copy of a small file, which nothing can then spoil. */
struct image_file *image_file_new_guarded(int fd, const char *path);

/*
 * Gives up its descriptor, before any other thread knows it. A small file is kept in memory, and a
 * large one is looked for at `paths` whenever it is needed.
 */
void image_file_park(struct image_file *file, char **paths);
bool image_file_is_small(const struct stat *status);

/* A file that may be parked needs `SCOPED(image_file_use)` around all reading through libelf. */
struct image_file_use {
	struct image_file *file;
};

struct image_file_use image_file_use(const struct image_file *file);
void image_file_use_deinit(struct image_file_use *use);

struct image_file *image_file_ref(struct image_file *file);
void image_file_free(struct image_file *file);
AUTO_DEFINE(image_file)

/* A build id in hexadecimal; empty if `size` is not that of one. */
char *image_file_format_id(const void *id, ssize_t size);

bool image_file_is_intact(const struct image_file *file);

/* Whether a file had the same content at the times of two calls of stat(). */
bool image_file_same_content(const struct stat *before, const struct stat *after);

/* A handle for the calling thread alone, which reads sections into memory when they are used. */
Elf *image_file_elf(const struct image_file *file);

/* The first section with this name and some content, or NULL. */
Elf_Scn *image_file_section(Elf *elf, const char *name, GElf_Shdr *header);

/* The segment whose file content includes `address`, or NULL. */
const struct segment *image_file_segment(const struct image_file *file, uint64_t address);

/* Reads up to `size` bytes at an address of the image; returns how many, 0 if the file changed. */
size_t image_file_read(const struct image_file *file, uint64_t address, void *bytes, size_t size);
GBytes *image_file_read_bytes(const struct image_file *file, uint64_t address, size_t size);

/* The address of the code at `offset` in the file; `offset` itself if no segment has it. */
uint64_t image_file_address_of(const struct image_file *file, uint64_t offset);
