/*
 * Times the functions of --span with probes, in whichever files the targets map.
 *
 * The kernel plants a probe either in one process, whose forks do not inherit it, or in all that
 * map the file. Only the second is there for a new process's first call, so it is used as long as
 * no other process has the file. Once one does, each target gets its own, and others run freely.
 */
#pragma once

#include "spans/span_batch.h"

struct probes;

/* `functions` ends with NULL. Fails if this user may not use probes. */
struct probes *probes_new(struct span_batch *batch, char **functions, GError **error);
void probes_free(struct probes *probes);

/* For the child that waits to run the command, with the files of foreseen_files_list(). */
void probes_foresee(struct probes *probes, pid_t child, const GPtrArray *files);

/* A target has mapped a module. May be repeated. */
void probes_add_module(struct probes *probes, pid_t pid, const struct module *module);

/*
 * Plants the probes for all of the above. Fails if a function has not been found and cannot turn up
 * later, which it always can with `expects_more_code`.
 */
bool probes_start(struct probes *probes, bool expects_more_code, GError **error);

void probes_drain(struct probes *probes);
void probes_conclude(struct probes *probes);
