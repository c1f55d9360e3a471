/* Starts a command in two steps, so that a recorder can attach to it before it runs. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct launch {
	pid_t pid;   /* 0 if there is no process, or none any more */
	int channel; /* to the child until it runs the command */
	char **command;
	int fatal_signal; /* that ended the command, or 0 */
};

/*
 * Forks a child that waits. Call it before starting threads or changing signals and limits, so
 * that the command inherits what we did.
 */
bool launch_prepare(struct launch *launch, char **command, GError **error);

#define LAUNCH_KEPT_FD 3

/*
 * The other way round: this process is the one that waits to run the command, and the call returns
 * in a new one that is not its child. That has only stderr, and `kept_fd` as LAUNCH_KEPT_FD; and it
 * outlasts the signals that would end the command.
 */
bool launch_prepare_in_place(struct launch *launch, char **command, int kept_fd, GError **error);

/* Makes the process exit that has not run the command, or has failed to. */
void launch_dismiss(struct launch *launch, int status);

/* NAME=VALUE, for a command that has no launcher. */
void launch_add_variable(struct launch *launch, const char *variable);

/*
 * Lets the child run the command, with `variables` (NAME=VALUE; may be NULL) added to its
 * environment. With a `launcher`, that runs instead, with the command's arguments and no other
 * variables. The code of an error is the errno of exec.
 */
bool launch_start(struct launch *launch, const char *launcher, char **variables, GError **error);

/*
 * Makes descendants whose parent ends our children, so that we can tell when the last has ended.
 * They come to the first thread, and only its children count here.
 */
void launch_adopt_orphans(void);
bool launch_has_orphans(void);

/* Does not reap it. Also true if it is no child of ours. */
bool launch_child_has_ended(pid_t child);

/* If the command has ended, gives its status as a shell would, and returns true. Reaps orphans. */
bool launch_reap(struct launch *launch, int *status);

/* Dismisses a child that was never started. A running command is left alone. */
void launch_deinit(struct launch *launch);
