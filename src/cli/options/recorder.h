/* What all recording commands share: options, messages, the status line and the exit status. */
#pragma once

#include "recording/supervisor.h"

struct recorder_options {
	char *output;
	char *duration;
	gboolean wait;
	gboolean adds_no_runtime_flags;
	char **debug_folders;
	bool is_quiet; /* no status line and no closing line */
};

/* Start with `SCOPED(recorder_options) options = { 0 }`. */
void recorder_options_deinit(struct recorder_options *options);

#define RECORDER_WAIT_OPTION(options)                                                 \
	{                                                                             \
		"wait", 0, 0, G_OPTION_ARG_NONE, &(options)->wait,                    \
			"Record until the command's descendants have ended too", NULL \
	}

#define RECORDER_RUNTIME_FLAGS_OPTION(options)                                                  \
	{                                                                                       \
		"no-runtime-flags", 0, 0, G_OPTION_ARG_NONE, &(options)->adds_no_runtime_flags, \
			"Add no flags to node or java to get their functions' names", NULL      \
	}

/* Adds the shared options, and leaves all from the command's name on to the command. */
void recorder_add_options(struct recorder_options *options, GOptionContext *parser);

/* Records to the end, and returns the exit status. */
int recorder_run(const struct recorder_options *options, const struct supervisor_job *job);

/* The same for an engine that names generated code. A runtime gets the flags that this takes. */
int recorder_run_with_runtime_flags(const struct recorder_options *options,
				    struct supervisor_job job);

/* Says what went wrong and returns CLI_RECORDER_ERROR. */
int recorder_fail(const GError *error);
