/* Has perf turn its own file into the text of `perf script`, since only perf knows all of it. */
#pragma once

#include "profile/profile.h"

struct perf_run {
	const char *name; /* of the input, for messages */
	GPid pid;
	int output;   /* the text, to be read to its end */
	int messages; /* a file with perf's standard error */
};

bool perf_data_detect(GBytes *content);

/* `path` is a file that holds just `content`, or NULL if there is none. */
bool perf_run_start(struct perf_run *run, GBytes *content, const char *path, const char *name,
		    GError **error);

/* Waits for perf. If it succeeded, returns its remarks in one line, for the caller to free. */
char *perf_run_finish(struct perf_run *run, GError **error);
