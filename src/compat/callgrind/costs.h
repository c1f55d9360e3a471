/* A profile's costs as callgrind_annotate groups them: by "file:function", and by source line. */
#pragma once

#include "query/query.h"

/* Values come one for each metric, with metric 1 at [0]. */
struct callgrind_row {
	char *name; /* "file:function", fit to print */
	struct callgrind_file *file;
	char *object;	     /* NULL for the code that a function has from another file */
	GHashTable *callers; /* from a row to a struct callgrind_calls */
	GHashTable *callees;
	bool is_called;
	int64_t values[];
};

struct callgrind_calls {
	const struct callgrind_row *other;
	int64_t count;
	int64_t values[];
};

struct callgrind_source_line {
	uint32_t number; /* 0 for costs that have no line */
	bool has_own_costs;
	GHashTable *callees; /* as in a row; NULL if there are none */
	int64_t values[];
};

struct callgrind_file {
	char *path;	   /* relative, if it is below the working directory */
	GHashTable *lines; /* by number */
};

struct callgrind_costs {
	size_t width;
	bool is_inclusive; /* the values of rows */
	GHashTable *rows;  /* by name */
	GHashTable *files; /* by path */
	int64_t totals[PROFILE_MAX_METRICS];
};

#define CALLGRIND_UNKNOWN_FILE "???"

struct callgrind_costs *callgrind_costs_new(const struct query *query, bool is_inclusive);
void callgrind_costs_free(struct callgrind_costs *costs);
AUTO_DEFINE(callgrind_costs)

/* The form that `path` has in `files`. */
const char *callgrind_costs_shorten(const char *path, const char *working_directory);
