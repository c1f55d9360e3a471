/*
 * The loop of a recorder, whatever its engine. It holds the command before exec until the engine is
 * ready, and then drains the engine, writes the file, passes on signals and answers `tally ctl`.
 * It takes over the signals of the process, so a process can run it only once. It prints nothing.
 */
#pragma once

#include <sys/types.h>

#include "recording/engine.h"
#include "recording/recording.h"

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
	const char *runtime;			 /* see struct recording */
	/* Time 0 has just been set. Gives NAME=VALUE for the command, or NULL. May be NULL. */
	const char *(*begin)(void *context, struct engine *engine);
	/* Whether the next drain should come within a millisecond. May be NULL. */
	bool (*is_in_hurry)(void *context);
};

struct supervisor_options {
	const char *output;
	int64_t duration; /* microseconds; 0 for no limit */
	bool waits_for_descendants;
	char **debug_folders; /* may be NULL */
};

enum supervisor_activity {
	SUPERVISOR_RECORDING,
	SUPERVISOR_NAMING, /* waits for debug information; a signal skips that */
	SUPERVISOR_IDLE,   /* it is about to be suspended, or is done with the file */
};

struct supervisor_listener {
	void *context;
	void (*say)(void *context, const char *line);
	/* Called at each turn of the loop. */
	void (*progress)(void *context, enum supervisor_activity activity,
			 const struct recording *recording, struct engine *engine);
	/* The file is complete. After a `duration`, the command may still run. */
	void (*written)(void *context, const struct recording *recording, struct engine *engine);
};

struct supervisor_outcome {
	int command_status;
	int fatal_signal;     /* that ended the command, or 0 */
	bool exec_has_failed; /* the error is about the command, and its code is exec's */
	bool file_has_failed; /* the listener was told why */
};

/* Records until the end, and waits for the command. Fails only if recording has not begun. */
bool supervisor_run(const struct supervisor_job *job, const struct supervisor_options *options,
		    const struct supervisor_listener *listener, struct supervisor_outcome *outcome,
		    GError **error);
