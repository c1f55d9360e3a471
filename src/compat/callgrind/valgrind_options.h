/* The options of `valgrind --tool=callgrind`. */
#pragma once

#include "compat/flags.h"
#include "count/count.h"
#include "formats/callgrind/export.h"

struct valgrind_options {
	struct count_options count;
	struct callgrind_style style;
	char **command;
	const char *output;   /* patterns, with %p and %q{VARIABLE} */
	const char *log_file; /* or NULL */
	int log_fd;
	int64_t time_unit; /* of sysTime, in nanoseconds */
	bool combines_dumps;
	bool separates_threads;
	bool is_quiet;
	bool silences_children;
	bool follows_exec;
	const char *skipped_programs; /* globs with commas between; may be NULL */
	const char *skipped_arguments;
	GPtrArray *words; /* which all of the above point into */
};

/* Takes ~/.valgrindrc, $VALGRIND_OPTS, ./.valgrindrc and the arguments, in that order. */
enum flags_result valgrind_options_parse(struct valgrind_options *options, char **arguments,
					 GError **error);
void valgrind_options_deinit(struct valgrind_options *options);

/* Fills in the pattern of a file's name. */
char *valgrind_expand_name(const char *pattern, pid_t pid, GError **error);
