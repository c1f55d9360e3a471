/* The options of `tally count`, most of which `tally compare` shares. */
#pragma once

#include "count/count.h"

struct count_arguments {
	gboolean stacks, cache, branches, sharing, system_calls, reproducible, serial_threads;
	char *geometries[CACHE_LEVEL_COUNT];
	char *cpu_model;
	char *seed;
	char *instrument_at_start;
	char *collect_at_start;
	char **toggles, **marks_before, **marks_after, **zeros_before; /* globs */
	GArray *watches;					       /* the globs as understood */
};

/* Start with `SCOPED(count_arguments) arguments = { 0 }`. */
void count_arguments_deinit(struct count_arguments *arguments);

/* The shared options. The caller frees the list. */
GOptionEntry *count_arguments_describe(struct count_arguments *arguments);

/* Fills in all but the program and the seed. `arguments` must outlast `options`. */
bool count_arguments_understand(struct count_arguments *arguments, struct count_options *options,
				GError **error);
