#include "count/steps.h"

#include <glib.h>

#define LONGEST_USUALLY NS_PER_SECOND
/* A long run of a large program has only so many steps while its age grows by a factor of e. */
#define STEPS_PER_AGE 100
/* A row takes about 2 bytes of the file. */
#define FREE_ROWS 1000000
#define ROWS_PER_SECOND 5000
/* Steps then take at most a fifth of a CPU. */
#define PAUSE_PER_CPU_TIME 5

int64_t steps_next(const struct steps *steps)
{
	int64_t affordable_at = (steps->rows - FREE_ROWS) * (NS_PER_SECOND / ROWS_PER_SECOND);
	int64_t wanted = MAX(affordable_at - steps->last, steps->cpu_time * PAUSE_PER_CPU_TIME);
	int64_t longest = MAX(LONGEST_USUALLY, steps->last / STEPS_PER_AGE);
	return steps->last + CLAMP(wanted, STEPS_SHORTEST, longest);
}

void steps_note(struct steps *steps, int64_t time, int64_t cpu_time, int64_t rows)
{
	steps->longest = MAX(steps->longest, steps_next(steps) - steps->last);
	steps->last = time;
	steps->cpu_time = cpu_time;
	steps->rows += rows;
}
