/* Turns the FILE operands of a command into one profile, whatever format each file is in. */
#pragma once

#include "profile/profile.h"

/* The most that is read of one file or pipe, after decompression. */
#define LOAD_MAX_SIZE ((size_t)16 << 30)

/* `content` is never empty or compressed, and a NUL follows its end. `name` is for messages. */
struct importer {
	const char *format;
	bool (*detect)(GBytes *content);
	struct profile *(*read)(GBytes *content, const char *name, GError **error);
};

/* "-" is standard input. What is wrong but not fatal is left in profile->warnings. */
struct profile *load_file(const char *path, GError **error);

/* Merges the files of a list that ends in NULL and has at least one. */
struct profile *load_files(char *const *paths, GError **error);

enum load_flags {
	LOAD_MANGLED = 1 << 0, /* leaves the names in IgProf's dumps as they are */
	/* Leaves the names in Callgrind's own files as they are, and keeps their header as
	 * settings. */
	LOAD_VERBATIM = 1 << 1,
};

struct profile *load_files_with(char *const *paths, enum load_flags flags, GError **error);
