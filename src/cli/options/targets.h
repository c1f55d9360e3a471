/* The options of record and stat that say what to watch, and which events. */
#pragma once

#include "cli/options/recorder.h"
#include "record/follower.h"

#define TARGETS_USAGE "(-- COMMAND... | -p PID | --pgrp ID | --cgroup DIR | -a)"

#define TARGETS_NO_CHILDREN_OPTION(flag)                                              \
	{                                                                             \
		"no-children", 0, 0, G_OPTION_ARG_NONE, (flag),                       \
			"With -p, leave out the descendants that exist already", NULL \
	}

struct target_options {
	char **pid_lists;
	gboolean no_children;
	char **event_lists;
	gboolean all;
	char *cgroup;
	char *process_group;
	char *cpus;
	char **images;
	bool prefers_members; /* set by the command: --pgrp alone means -p with the members */
	bool is_stand_in;     /* set by the command: to OProfile, a pid is that process alone */
	/* As understood. */
	char **command; /* NULL without one */
	char *description;
	GArray *pids;
	bool with_descendants;
	bool is_machine;
	struct machine_filter filter;
	GArray *events; /* of struct event_spec; may be empty */
};

/* Start with `SCOPED(target_options) options = { 0 }`. */
void target_options_deinit(struct target_options *options);

void target_options_add(struct target_options *options, GOptionContext *parser);

/* `operands` are what the parser has left, and `verb` is the name of tally's command. */
bool target_options_understand(struct target_options *options, const char *verb, char **operands,
			       GError **error);

/* `child` is the one that recorder_run() gives. */
struct targets target_options_resolve(const struct target_options *options, pid_t child);

/* How many processes --no-children leaves out just now. */
size_t target_options_count_left_out(const struct target_options *options);

/*
 * Appends the pid_t of each value of -p; `lists` may be NULL. An engine that has attached to these
 * finds the others with proc_files_add_descendants(), and repeats that until none is new.
 */
bool target_pids_parse(char **lists, GArray *pids, GError **error);

/* Parses a number from 1 to `maximum`. */
bool cli_parse_number(const char *option, const char *text, uint64_t maximum, int *number,
		      GError **error);
