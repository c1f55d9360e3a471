/* Writes IgProf's dumps, for its front-end; `tally export` goes through struct exporter. */
#pragma once

#include <stdio.h>

#include "formats/igprof/counters.h"

/* A dump ends a name at its first ')', so parentheses in names are written as these. */
#define IGPROF_OPENING "%28"
#define IGPROF_CLOSING "%29"

/*
 * Writes the samples that `query` keeps as one tree, in plain text, and changes no sample: one
 * profile can give a dump for each process and each mark. `counters` ends in zeros, and its first
 * is the one that readers show by default; NULL stands for igprof_counters_of(query). The caller
 * checks `out` for errors.
 */
bool igprof_write(const struct query *query, const struct igprof_counter *counters, FILE *out,
		  GError **error);
