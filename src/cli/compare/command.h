/* Turns the two commands of tally compare, as typed, into programs to run. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDE_COUNT
};

static inline const char *side_name(enum side side)
{
	return side == SIDE_OLD ? "old" : "new";
}

struct compare_command {
	const char *role; /* its side's name */
	const char *text;
	char *shown; /* the text with its secrets masked, since reports and errors end up in logs */
	char **variables; /* NAME=VALUE, to be added to the environment */
	char **words;
	bool may_break_pipe; /* death by SIGPIPE only means that a reader, like head, had enough */
};

/*
 * Plain commands run without a shell, whose cost would dilute the change. If one needs a shell both
 * get it, so that its cost cancels. `shell` forces one, and may be NULL.
 */
bool compare_commands_parse(char *const texts[SIDE_COUNT], const char *shell,
			    struct compare_command commands[SIDE_COUNT], GError **error);
void compare_command_deinit(struct compare_command *command);
