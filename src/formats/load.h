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

/* Merges the files and folders of a list that ends in NULL and has at least one. */
struct profile *load_files(char *const *paths, GError **error);

enum load_flags {
	LOAD_MANGLED = 1 << 0, /* leaves the names in IgProf's dumps as they are */
	/* Leaves the names in Callgrind's own files as they are, and keeps their header as
	 * settings. */
	LOAD_VERBATIM = 1 << 1,
	LOAD_GROWING = 1 << 2, /* a profile that has no end yet is not worth a warning */
	LOAD_LIVE = 1 << 3,    /* set while loading, if a recorder has the file's lock */
};

struct profile *load_files_with(char *const *paths, enum load_flags flags, GError **error);
struct profile *load_file_with(const char *path, enum load_flags flags, GError **error);

/* Microseconds since the Unix epoch; 0 is an open end. */
struct load_span {
	int64_t since;
	int64_t until;
};

/* Of a daemon's folder it reads only the files that reach into `span`. */
struct profile *load_files_within(char *const *paths, struct load_span span, GError **error);

/*
 * Profiles that are added up: joined where one continues the other, and otherwise merged. A run
 * that several of them hold counts once.
 */
struct load_sum {
	struct profile *profile;
	struct run_list *runs;
	struct series *series;
};

/* Takes over `next`. `name` is for messages. */
bool load_sum_add(struct load_sum *sum, struct profile *next, const char *name, GError **error);

/* The same for what the user has named, with a warning if it lacks the default metric so far. */
bool load_sum_add_operand(struct load_sum *sum, struct profile *next, const char *name,
			  GError **error);
void load_sum_deinit(struct load_sum *sum);
