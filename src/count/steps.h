/*
 * Decides when the counts of running processes next go to the file. Each step has a row for every
 * instruction that ran in it, however often, so its size follows the amount of code and not the
 * time. Steps are short while they are cheap, and otherwise as long as a killed recorder may lose.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "target/clock.h"

#define STEPS_SHORTEST (250 * NS_PER_MS)

/* Times are nanoseconds since the start of the recording. All zeros is the state at the start. */
struct steps {
	int64_t last;	  /* when the last step was taken */
	int64_t cpu_time; /* that it took */
	int64_t rows;	  /* of all steps so far */
	int64_t longest;  /* of those that were planned */
};

int64_t steps_next(const struct steps *steps);
void steps_note(struct steps *steps, int64_t time, int64_t cpu_time, int64_t rows);
