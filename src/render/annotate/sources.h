/* Finds and reads the source files that a profile names. Its paths are not to be trusted. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "os/cleanup.h"

#define SOURCES_MAX_FILE_SIZE (64 << 20)
#define SOURCES_MAX_TOTAL_SIZE (1 << 30) /* in memory, with the index of lines */
#define SOURCES_MAX_LINE_SIZE 2000

enum source_reach {
	REACH_NAMED, /* the current folder, and those that the search names */
	REACH_ANYWHERE,
	REACH_NOWHERE,
};

struct source_search {
	char **folders;	  /* tried with ever shorter endings of a path */
	char **path_maps; /* "OLD=NEW", for a path that starts with the folder OLD */
	enum source_reach reach;
};

void source_search_deinit(struct source_search *search);
bool source_search_check(const struct source_search *search, GError **error);

struct source_file {
	char *path;    /* where it was found; NULL if nowhere */
	char *trouble; /* if so, a sentence that says where we looked */
	char *content;
	GArray *line_starts; /* offsets, with the end of the content last */
	int64_t modified_ns;
	bool is_suspect; /* it may not be the text that was compiled */
};

struct sources;

/* Warnings about files that have changed are added to `warnings`. */
struct sources *sources_new(const struct source_search *search, GPtrArray *warnings);
void sources_free(struct sources *sources);
AUTO_DEFINE(sources)

/* Never NULL. The file is read once, and lasts as long as `sources` or until it is dropped. */
struct source_file *sources_get(struct sources *sources, const char *path);
void sources_drop(struct sources *sources, const char *path);

/* Warns, once a file, unless it fits a binary built by `built_ns` that has code for `line`. */
void sources_check(struct sources *sources, struct source_file *file, const char *binary,
		   int64_t built_ns, uint32_t line);

static inline uint32_t source_file_line_count(const struct source_file *file)
{
	return file->path ? file->line_starts->len - 1 : 0;
}

/* A printable copy of a line, counted from 1, with tabs expanded. NULL if there is no such line. */
char *source_file_line(const struct source_file *file, uint32_t line);
