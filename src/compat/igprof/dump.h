/* Delivers a dump in IgProf's format: to a file, compressed or not, or to a shell command. */
#pragma once

#include "formats/igprof/export.h"

struct igprof_dump {
	const struct igprof_counter *counters; /* ends in zeros */
	const char *destination;	       /* a file, or "|COMMAND" */
	const char *folder;		       /* that it is relative to; NULL for ours */
	bool is_compressed;
	pid_t pid; /* 0 for all processes */
};

bool igprof_dump_write(const struct igprof_dump *dump, struct profile *profile, GError **error);

/* Fails if `path` holds something other than an earlier dump. */
bool igprof_dump_may_replace(const char *path, GError **error);
