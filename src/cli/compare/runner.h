/* Runs the two commands of tally compare in pairs, under like conditions, and keeps what they gave.
 */
#pragma once

#include "cli/compare/recorder.h"
#include "text/status_line.h"

struct compare_runner {
	struct compare_command commands[SIDE_COUNT];
	GArray *cpu_times[SIDE_COUNT]; /* of int64_t, in ns, by pair */
	size_t pairs;		       /* run so far */
	size_t warm_up_pairs;	       /* among those */

	struct run_setup setup;
	off_t input_start;
	char *folder; /* NULL unless started */
	int interruption;
	struct status_line status_line;
};

/*
 * Start with `SCOPED(compare_runner) runner = { 0 }`, and parse the commands. `input` names what
 * each run reads, and may be NULL. From here on, signals such as Ctrl-C's wait for the runner.
 */
bool compare_runner_start(struct compare_runner *runner, const struct compare_engine *engine,
			  const char *input, GError **error);

/*
 * These fail if a command does, once its stderr has been shown, and on an interruption. The goal
 * of the second includes the pairs of the first.
 */
bool compare_runner_warm_up(struct compare_runner *runner, size_t pairs, GError **error);
bool compare_runner_measure_until(struct compare_runner *runner, size_t pairs, GError **error);

/* The profile of a run, for the caller to free. */
char *compare_runner_path(const struct compare_runner *runner, enum side side, size_t pair);

/* Whether our stdin holds data that no command was given. */
bool compare_runner_has_unused_input(void);

/* Removes the profiles' files. After an interruption, ends the program by that signal. */
void compare_runner_stop(struct compare_runner *runner);

void compare_runner_deinit(struct compare_runner *runner);
