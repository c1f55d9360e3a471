/*
 * One run of a compared command, under a recorder in a forked child. The child does not exec, so
 * that the command's variables, such as LD_LIBRARY_PATH, cannot change which libraries Tally loads.
 */
#pragma once

#include "cli/compare/command.h"
#include "cli/compare/engine.h"
#include "os/signal_relay.h"

#define RUN_SEED_BYTES 32

/* What the runs have in common. */
struct run_setup {
	const struct compare_engine *engine;
	int input;    /* the command's stdin */
	int errors;   /* its stderr */
	int messages; /* what the recorder itself says, which explains a failure */
	struct signal_relay *relay;
	char fresh_seed[2 * RUN_SEED_BYTES + 1]; /* of this pair, unless the engine has one */
};

struct run_outcome {
	int status;	  /* of the recorder, as waitpid() gives it */
	int interruption; /* the signal that made us end the run and all its processes, or 0 */
	int64_t cpu_ns;	  /* by the kernel's account, of the command and its ended descendants */
};

/* Writes the profile to `path`. Fails only if there was no run at all. */
bool compare_recorder_run(const struct run_setup *setup, const struct compare_command *command,
			  const char *path, struct run_outcome *outcome, GError **error);
