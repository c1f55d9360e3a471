/* The life of a recorder, whatever its engine: options, launch, main loop, signals and exit status.
 */
#pragma once

#include <sys/types.h>

#include "target/engine.h"
#include "target/recording.h"

struct supervisor_options {
	char *output;
	char *duration;
	gboolean wait;
	char **debug_folders;
	bool is_quiet; /* no status line and no closing line */
};

/* Start with `SCOPED(supervisor_options) options = { 0 }`. */
void supervisor_options_deinit(struct supervisor_options *options);

#define SUPERVISOR_WAIT_OPTION(options)                                               \
	{                                                                             \
		"wait", 0, 0, G_OPTION_ARG_NONE, &(options)->wait,                    \
			"Record until the command's descendants have ended too", NULL \
	}

/* Adds the shared options, and leaves all from the command's name on to the command. */
void supervisor_add_options(struct supervisor_options *options, GOptionContext *parser);

struct supervisor_job {
	const char *engine_name;
	char **command;		 /* NULL if the engine attaches to running processes */
	const char *description; /* what stands for the command; may be NULL if there is one */
	/* `child` will run the command once this returns. `*caveat` is said when it has started. */
	struct engine *(*start)(void *context, struct recording *recording, pid_t child,
				char **caveat, GError **error);
	void *context;
	void (*watch)(void *context, struct engine *engine); /* after each drain; may be NULL */
	void (*conclude)(void *context,
			 struct engine *engine); /* once it has stopped; may be NULL */
};

/* Records to the end, and returns the exit status. */
int supervisor_run(const struct supervisor_options *options, const struct supervisor_job *job);

/* Says what went wrong and returns CLI_RECORDER_ERROR. */
int supervisor_fail(const GError *error);
