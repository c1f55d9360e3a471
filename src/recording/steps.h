/*
 * Decides when the counters of running processes next go to the file, for `heap` and `count`. A
 * step has a row for each counter that changed in it, so its cost follows the amount of code that
 * ran and not the time. Steps are short while they are cheap. Costly ones are still held to a
 * limit, since a step is the error of --since and --until, and what a killed recorder loses.
 */
#pragma once

#include "os/clock.h"
#include "recording/recording.h"

#define STEPS_SHORTEST (250 * NS_PER_MS)

/* Times are nanoseconds since the start of the recording. All zeros is the state at the start. */
struct steps {
	int64_t last;	     /* when the last step began */
	int64_t cpu_time;    /* that it took */
	int64_t bytes;	     /* that it added to the file, roughly */
	int64_t total_bytes; /* of all steps so far */
	int64_t costly_time; /* the CPU time of all steps that were not cheap */
	int64_t stated_ms;   /* in the run's STEP_SETTING */
};

/* How long after the last step the next one is due. */
int64_t steps_pause(const struct steps *steps);

/*
 * Whether the next step is to wait for the program, which has used that much CPU time. A busy
 * machine draws a run out, and would otherwise have to pay for more steps as well.
 */
bool steps_outweigh_program(const struct steps *steps, int64_t now, int64_t programs_cpu_time);

/*
 * Calls `take` if a step is due, and keeps the run's STEP_SETTING up to date. `take` returns about
 * how many bytes it has added to the file.
 */
void steps_take_if_due(struct steps *steps, struct recording *recording,
		       int64_t (*take)(void *context), void *context);

/* States the length of the last step, which may have waited for the program. */
void steps_end(struct steps *steps, struct recording *recording);
