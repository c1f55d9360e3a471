/*
 * Chooses the one command that a profile has for a process. A server's worker writes a title over
 * its arguments after the fork, and may change it with each request. Nothing announces that, so a
 * process is looked at while it runs, ever less often. A title beats a command line, and of several
 * titles the one wins under which the process used the most CPU time.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define COMMAND_WATCH_TITLES 4

/* All zero is a process that nothing is known of. Times are nanoseconds. */
struct command_watch {
	char *chosen;	/* or NULL */
	char *replaced; /* the choice before that one, or NULL */
	int64_t chosen_at;
	char *executable; /* as /proc gave it at the first look; under count, the translator */
	bool was_sampled; /* in its own code, and not only inside execve */
	int64_t due;
	int64_t pause;
	int64_t cpu_time;
	int64_t unclaimed_time; /* of that, what the next title gets */
	struct seen_title {
		char *text;
		int64_t cpu_time;
	} titles[COMMAND_WATCH_TITLES];
};

void command_watch_inherit(struct command_watch *child, const struct command_watch *parent);
void command_watch_deinit(struct command_watch *watch);

/* Whether it is time for a look, and the process has run since the last. */
bool command_watch_is_due(struct command_watch *watch, pid_t pid, int64_t now);

/* Reads the command of the process of that name. True if the choice has changed, as for the next.
 */
bool command_watch_look(struct command_watch *watch, uint32_t pid, const char *name);

/* The news of an exec comes late, so the last look may have been at the next program. */
bool command_watch_take_back(struct command_watch *watch, int64_t exec_time);
