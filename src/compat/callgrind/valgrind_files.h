/* The files that Callgrind would write for a run: its dumps and its logs. */
#pragma once

#include "compat/callgrind/valgrind_events.h"

struct valgrind_files {
	const struct valgrind_options *options;
	struct valgrind_events events;
	pid_t first_pid;
	GHashTable *started_logs; /* by path */
	GHashTable *written;	  /* from a struct counted_process to what its parts have had */
};

void valgrind_files_init(struct valgrind_files *files, const struct valgrind_options *options,
			 pid_t first_pid);
void valgrind_files_deinit(struct valgrind_files *files);

/* Empties the first process's files, which proves before the run that they can be written. */
bool valgrind_files_start(struct valgrind_files *files, const struct profile *profile,
			  GError **error);

void valgrind_files_write_part(struct valgrind_files *files, const struct count_part *part);

/* Adds its gaps to its last file, and logs its totals. */
void valgrind_files_end_process(struct valgrind_files *files,
				const struct counted_process *process);

/* Each line gets the pid in front. */
void valgrind_files_log(struct valgrind_files *files, pid_t pid, const char *text);
