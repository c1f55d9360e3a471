/* Turns the FILE operands of a command into one profile, whatever format each file is in. */
#pragma once

#include "profile/profile.h"

/* A gzip file may expand to the larger of these. Real profiles shrink less than 100 times. */
#define LOAD_GZIP_FREE_SIZE (256 << 20)
#define LOAD_GZIP_MAX_RATIO 200
/* From a pipe, whose size is not known, it may expand to this. */
#define LOAD_GZIP_PIPE_SIZE (1 << 30)
/* The most that is read of one file or pipe, after decompression. */
#define LOAD_MAX_SIZE ((size_t)16 << 30)

/* `content` is never empty or gzip, and a NUL follows its end. `name` is for messages. */
struct importer {
	const char *format;
	bool (*detect)(GBytes *content);
	struct profile *(*read)(GBytes *content, const char *name, GError **error);
};

/* "-" is standard input. What is wrong but not fatal is left in profile->warnings. */
struct profile *load_file(const char *path, GError **error);

/* Merges the files of a list that ends in NULL and has at least one. */
struct profile *load_files(char *const *paths, GError **error);
